/* A function's name, from the line that defines it. */
#include "runtimes/lua/chunk.h"
#include "tests/support/unit.h"

static const char *const lines[][2] = {
    {"local function parse(text)\n", "parse"},
    {"function Shop.Orders:parse (text)\r\n", "Shop.Orders:parse"},
    {"\xef\xbb\xbf function first()", "first"},
    {"Orders.load = function(...)", "Orders.load"},
    {"local visit=function()", "visit"},
    {"t = { 1, size = 2, __index = function(t, k)", "__index"},
    {"handlers['on_close'] = function()", "on_close"},
    {"stages[1].run = function()", "run"},
    {"function kind(x) return type(x) == \"function\" end -- a function", "kind"},
    {"local function functional(my_function)", "functional"},
    /* No name is better than a wrong one. */
    {"table.sort(items, function(a, b)", NULL},
    {"local sorted = sort(items, function(a, b)", NULL},
    {"local function outer() return function() end end", NULL},
    {"local visit, count = function() end, 0", NULL},
    {"if x == function() end then", NULL},
    {"handlers[name] = function()", NULL},
    {"handlers['on close'] = function()", NULL},
    {"print('function parse()')", NULL},
    {"-- function parse()", NULL},
    {"= function()", NULL},
    {"x = 'unfinished \\", NULL},
    {"", NULL},
};

START_TEST(a_line_gives_its_one_name_or_none)
{
    char name[WALK_TEXT_SIZE];
    ck_assert_pstr_eq(lua_defined_name(lines[_i][0], name) ? name : NULL, lines[_i][1]);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_line_gives_its_one_name_or_none, 0, COUNT_OF(lines));
}
