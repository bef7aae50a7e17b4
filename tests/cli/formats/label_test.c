/* A label that is cut keeps the end of a qualified name, and the start of a plain one. */
#include "cli/formats/label.h"
#include "tests/support/unit.h"

#include <stdlib.h>

static const struct {
    const char *name;
    size_t room;
    const char *label;
} cases[] = {
    {"com.shop.Orders.parse", 21, "com.shop.Orders.parse"},
    {"com.shop.Orders.parse", 13, "…Orders.parse"},
    {"com.shop.Orders.parse", 5, "parse"},
    {"com.shop.Orders.parse", 4, "par…"},
    {"com.shop.Orders.parse", 2, ""},
    {"Orders.parse(java.lang.String)", 9, "parse(ja…"},
    {"std::vector<a::b>::push_back<c::d>", 10, "push_back…"},
    {"Shop::Orders#parse", 8, "…s#parse"},
    {"libfoo.so.1+0x1a2b0", 8, "…0x1a2b0"},
    {"compute_checksum", 8, "compute…"},
    {"[libfoo.so]", 6, "[libf…"},
    {"注文.解析する", 6, "….解析する"},
};

START_TEST(label_keeps_the_telling_part)
{
    char *label = label_fit(cases[_i].name, label_telling_start(cases[_i].name), cases[_i].room);
    ck_assert_str_eq(label, cases[_i].label);
    free(label);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, label_keeps_the_telling_part, 0, sizeof cases / sizeof *cases);
}
