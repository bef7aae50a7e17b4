/* Each stretch of a thread's time is perf's or the thread's own, never both. */
#include "cli/record/takeovers.h"
#include "tests/support/unit.h"

enum { PID = 100, TID = 101 };

static struct sample_ring ring = {.timer_period = MILLISECOND, .perf_period = MILLISECOND};

static struct takeover *take_over(uint32_t tid, uint64_t from)
{
    struct takeover *takeover = sample_ring_takeover(&ring, tid);
    *takeover = (struct takeover){.tid = tid, .from = from, .until = NEVER, .last_sample = from};
    return takeover;
}

START_TEST(only_the_thread_and_its_time_are_covered)
{
    struct takeovers takeovers = {.ring = &ring};
    take_over(TID, SECOND)->until = 2 * SECOND;
    ck_assert(!takeovers_cover(&takeovers, PID, TID, SECOND - 1, false));
    ck_assert(takeovers_cover(&takeovers, PID, TID, SECOND, false));
    ck_assert(!takeovers_cover(&takeovers, PID, TID, 2 * SECOND, false));
    ck_assert(!takeovers_cover(&takeovers, PID, PID, SECOND, false));
    ck_assert(!takeovers_cover(&takeovers, PID, TID + SAMPLE_RING_TAKEOVERS, SECOND, false));
    takeovers_free(&takeovers);
}

START_TEST(main_thread_covers_the_others_only_if_it_says_so)
{
    struct takeovers takeovers = {.ring = &ring};
    struct takeover *takeover = take_over(PID, SECOND);
    ck_assert(!takeovers_cover(&takeovers, PID, PID + 2, SECOND, false));
    takeover->is_for_process = true;
    ck_assert(takeovers_cover(&takeovers, PID, PID + 2, SECOND, false));
    takeovers_free(&takeovers);
}

START_TEST(exec_ends_a_takeover_but_not_the_next_programs)
{
    struct takeovers takeovers = {.ring = &ring};
    take_over(TID, SECOND);
    takeovers_end(&takeovers, TID, 2 * SECOND);
    ck_assert(!takeovers_cover(&takeovers, PID, TID, 3 * SECOND, false));
    take_over(TID, 5 * SECOND);
    takeovers_end(&takeovers, TID, 4 * SECOND);
    ck_assert(takeovers_cover(&takeovers, PID, TID, 6 * SECOND, false));
    takeovers_free(&takeovers);
}

START_TEST(silent_thread_is_perfs_until_it_samples_again)
{
    struct takeovers takeovers = {.ring = &ring};
    struct takeover *takeover = take_over(TID, SECOND);
    takeover->last_sample++;
    unsigned covered = 0;
    for (unsigned i = 1; i <= 100; i++)
        covered += takeovers_cover(&takeovers, PID, TID, SECOND + i * MILLISECOND, false);
    ck_assert_uint_eq(covered, 12);
    takeover->last_sample = 2 * SECOND;
    ck_assert(takeovers_cover(&takeovers, PID, TID, 2 * SECOND + MILLISECOND, false));
    takeovers_free(&takeovers);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, only_the_thread_and_its_time_are_covered);
    tcase_add_test(tests, main_thread_covers_the_others_only_if_it_says_so);
    tcase_add_test(tests, exec_ends_a_takeover_but_not_the_next_programs);
    tcase_add_test(tests, silent_thread_is_perfs_until_it_samples_again);
}
