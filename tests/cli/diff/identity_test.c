/* Which names stand for the same function in two runs. */
#include "cli/diff/identity.h"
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

static const char *const families[][2] = {
    {"Main$$Lambda$14/0x0000000800c03000.run", "Main$$Lambda$*/*.run"},
    {"Main$$Lambda$1/834600351.run", "Main$$Lambda$*/*.run"},
    {"Main.lambda$main$0", "Main.lambda$main$*"},
    {"jdk.proxy1.$Proxy12.get", "jdk.proxy1.$Proxy*.get"},
    {"Shop$$EnhancerByCGLIB$$a1b2c3d4.buy", "Shop$$EnhancerByCGLIB$$*.buy"},
    {"#<Class:0x00007f3a9c0>#call", "#<Class:*>#call"},
    {"Work+<>c.<Main>b__0_1", "Work+<>c.<Main>b__*"},
    {"sha256_block2", "sha256_block2"},
    {"lists:map/2", "lists:map/2"},
    {"Outer$facade.run", "Outer$facade.run"},
};

START_TEST(addresses_and_counters_do_not_count)
{
    char *family = family_name(families[_i][0]);
    ck_assert_str_eq(family, families[_i][1]);
    free(family);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tier_line_and_folder_do_not_count, 0, COUNT_OF(names));
    tcase_add_loop_test(tests, addresses_and_counters_do_not_count, 0, COUNT_OF(families));
}
