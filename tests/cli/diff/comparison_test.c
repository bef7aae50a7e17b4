/* Which names stand for the same function in two runs. */
#include "cli/diff/comparison.h"
#include "tests/support/unit.h"

#include <stdlib.h>

static const char *const names[][2] = {
    {"JS:*fib /home/a/work.js:1:13", "fib work.js"},
    {"JS:^fib file:///b/work.js:7", "fib work.js"},
    {"~ node:internal/util:12:3", " util"},
    {"py::main:/srv/app.py", "py::main:/srv/app.py"},
    {"int32 [Work] Work::Fib(int32)[OptimizedTier1]", "int32 [Work] Work::Fib(int32)"},
    {"lists:map/2", "lists:map/2"},
    {"f (lib/a.lua:10) side", "f (a.lua) side"},
    {"*", "*"},
    {":1", ":1"},
};

START_TEST(tier_line_and_folder_do_not_count)
{
    char *lasting = lasting_name(names[_i][0]);
    ck_assert_str_eq(lasting, names[_i][1]);
    free(lasting);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tier_line_and_folder_do_not_count, 0, COUNT_OF(names));
}
