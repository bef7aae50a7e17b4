/* When perf's main event may pause. */
#include "cli/record/perf_pause.h"
#include "tests/support/unit.h"

START_TEST(idle_command_does_not_pause_it)
{
    struct perf_pause pause = {0};
    perf_pause_note(&pause, SECOND, false);
    ck_assert(!perf_pause_decide(&pause, 100 * SECOND));
}

START_TEST(needed_sample_ends_a_pause_and_delays_the_next)
{
    struct perf_pause pause = {0};
    perf_pause_note(&pause, SECOND, false);
    perf_pause_note(&pause, SECOND + 1, true);
    ck_assert(!perf_pause_decide(&pause, SECOND + 49 * MILLISECOND));
    ck_assert(perf_pause_decide(&pause, SECOND + 50 * MILLISECOND));
    ck_assert(perf_pause_decide(&pause, 2 * SECOND));

    perf_pause_note(&pause, 3 * SECOND, false);
    perf_pause_note(&pause, 3 * SECOND + 1, true);
    ck_assert(!perf_pause_decide(&pause, 3 * SECOND + 2));
    ck_assert(range_holds(pause.span, 3 * SECOND));
    ck_assert(!perf_pause_decide(&pause, 3 * SECOND + 99 * MILLISECOND));
    ck_assert(perf_pause_decide(&pause, 3 * SECOND + 100 * MILLISECOND));
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, idle_command_does_not_pause_it);
    tcase_add_test(tests, needed_sample_ends_a_pause_and_delays_the_next);
}
