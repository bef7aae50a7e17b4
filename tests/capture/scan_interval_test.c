#include "capture/scan_interval.h"
#include "tests/support/unit.h"

/* Simulates ten seconds in which every scan finds `activity`. Returns the mean pause between scans. */
static uint64_t mean_pause(struct activity activity, bool host_runs)
{
    struct scan_interval interval = {0};
    uint64_t now = SECOND, scans = 0;
    for (; now < 11 * SECOND; scans++) {
        uint64_t next = scan_interval_next(&interval, now, activity).latest;
        activity.host_cpu = host_runs ? next - now : 0;
        now = next;
    }
    return (now - SECOND) / scans;
}

START_TEST(looks_stay_within_half_a_percent_while_code_is_born)
{
    struct activity new_code = {.own_cpu = 100 * MICROSECOND, .yield.most = CHANGE_NEW_CODE};
    ck_assert_uint_ge(mean_pause(new_code, true), 200 * new_code.own_cpu);
    ck_assert_uint_lt(mean_pause(new_code, true), LONGEST_SCAN_INTERVAL);
}

START_TEST(costly_looks_never_stretch_the_pause_past_the_longest)
{
    ck_assert_uint_le(mean_pause((struct activity){.own_cpu = 50 * MILLISECOND}, true),
                      LONGEST_SCAN_INTERVAL);
}

START_TEST(idle_host_is_looked_at_more_seldom)
{
    ck_assert_uint_gt(mean_pause((struct activity){.own_cpu = 20 * MICROSECOND}, false),
                      LONGEST_SCAN_INTERVAL);
}

START_TEST(short_lived_code_gets_the_fastest_pace)
{
    struct activity churn = {
        .own_cpu = 50 * MICROSECOND, .yield.most = CHANGE_REPLACED_CODE, .found = {4096, 4200}};
    ck_assert_uint_le(mean_pause(churn, true), 2 * MILLISECOND);
    churn.found.end += 1 << 20; /* a scratch buffer, and the copy that is made of it */
    ck_assert_uint_ge(mean_pause(churn, true), 10 * MILLISECOND);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, looks_stay_within_half_a_percent_while_code_is_born);
    tcase_add_test(tests, costly_looks_never_stretch_the_pause_past_the_longest);
    tcase_add_test(tests, idle_host_is_looked_at_more_seldom);
    tcase_add_test(tests, short_lived_code_gets_the_fastest_pace);
}
