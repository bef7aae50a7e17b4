/* Which functions show the machine's speed to a part. */
#include "cli/diff/reference.h"
#include "tests/support/unit.h"

#include <math.h>

static const struct design one_pair = {{1, 1}, false};

/* In every other slice it takes `swing` times as long. */
static void fill(struct series *series, double swing, double change)
{
    for (int side = 0; side < SIDES; side++) {
        series->samples[side] = 600;
        for (int slice = 0; slice < SLICES; slice++)
            series->time[side][0][slice] = SECOND * (slice % 2 ? swing : 1) * (side == AFTER ? change : 1);
    }
}

static struct series own, others[2], blend;

START_TEST(function_that_swings_with_the_part_counts_most)
{
    fill(&own, 1.5, 1.3);
    fill(&others[0], 1.5, 1.3);
    fill(&others[1], 1, 1);
    reference_blend(&blend, &own, others, COUNT_OF(others), &one_pair);
    ck_assert_double_eq_tol(exp(series_change(&blend, &one_pair)), 1.3, 0.01);
    ck_assert_double_eq_tol(exp(blend.plain_change), 1.167, 0.01);
    ck_assert_double_eq_tol(blend.samples[AFTER], 600, 10);
    ck_assert(!blend.is_unanimous);
}
END_TEST

START_TEST(like_functions_count_alike)
{
    fill(&own, 1, 1);
    fill(&others[0], 1, 0.8);
    fill(&others[1], 1, 0.9);
    reference_blend(&blend, &own, others, COUNT_OF(others), &one_pair);
    ck_assert_double_eq_tol(exp(series_change(&blend, &one_pair)), 0.85, 0.01);
    ck_assert_double_eq_tol(blend.samples[AFTER], 1200, 1);
    ck_assert(blend.is_unanimous);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, function_that_swings_with_the_part_counts_most);
    tcase_add_test(tests, like_functions_count_alike);
}
