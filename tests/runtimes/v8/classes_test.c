#include "runtimes/v8/recorder/classes.h"
#include "tests/support/unit.h"

static const char source[] = "export default class Orders extends Base {\r\n"
                             "  static async *parse(text) {\r\n"
                             "    function inner() {}\r\n"
                             "  }\r\n"
                             "// a comment\n"
                             "  get size() { return 1; }\n"
                             "  #hidden = () => {};\n"
                             "}\n"
                             "exports.Bill = class {\n"
                             "\ttotal() {}\n"
                             "};\n"
                             "say('class Text', {\n"
                             "  plain() {}\n"
                             "});\n"
                             "return class extends Base {\n"
                             "  nameless() {}\n";

static const struct {
    uint32_t line;
    const char *function, *class;
} members[] = {
    {2, "parse", "Orders"}, {6, "get size", "Orders"}, {7, "#hidden", "Orders"},
    {10, "total", "Bill"},  {3, "inner", NULL},        {13, "plain", NULL},
    {16, "nameless", NULL}, {2, "edited", NULL},       {2, "Other.parse", NULL},
    {7, "", NULL},
};

START_TEST(member_has_its_class)
{
    struct js_classes classes = {0};
    js_classes_scan(&classes, text_of(source));
    ck_assert_pstr_eq(js_classes_find(&classes, members[_i].line, text_of(members[_i].function)),
                      members[_i].class);
    js_classes_free(&classes);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, member_has_its_class, 0, COUNT_OF(members));
}
