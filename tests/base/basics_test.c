#include "basics.h"
#include "tests/support/unit.h"

#include <sys/param.h> /* whose MIN and MAX must not replace ours */

START_TEST(min_and_max_evaluate_each_argument_once)
{
    int low = 1, high = 10;
    ck_assert_int_eq(MIN(low++, high++), 1);
    ck_assert_int_eq(MIN(high++, low++), 2);
    ck_assert_int_eq(MAX(low++, high++), 12);
    ck_assert_int_eq(MAX(high++, MIN(low++, 0)), 13);
    ck_assert_int_eq(low, 5);
    ck_assert_int_eq(high, 14);
}

START_TEST(min_and_max_keep_the_wider_type)
{
    ck_assert_uint_eq(MAX(1, NEVER), NEVER);
    ck_assert_double_eq(MIN(1, 0.5), 0.5);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, min_and_max_evaluate_each_argument_once);
    tcase_add_test(tests, min_and_max_keep_the_wider_type);
}
