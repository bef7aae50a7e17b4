/* Simulated pairs of ten-second runs, with Poisson sampling, a machine that drifts and functions that jitter.
 */
#include "cli/diff/verdict.h"
#include "tests/support/unit.h"

#include <math.h>

enum { TRIES = 1000, MOST_ROWS = 40 };

/* What the samplers give at the default frequency: all of it, and one sample a tick of a 250 Hz kernel. */
static const double rates[] = {499, 250};

static uint64_t seed;

static double uniform(void)
{
    return ((double)(unit_random(&seed) & 0xffffffff) + 0.5) / 0x1p32;
}

static double normal(void)
{
    return sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform());
}

static struct amount sample(double seconds, double rate)
{
    double mean = seconds * exp(0.01 * normal()) * rate;
    uint64_t samples = (uint64_t)fmax(0, round(mean + sqrt(mean) * normal()));
    return (struct amount){samples, (uint64_t)((double)samples / rate * 1e9)};
}

/* Row 0 takes a quarter of the time, and the others share the rest. Returns in how many tries row 0 failed,
 * or for a `factor` of 1, any row. */
static int failures(size_t count, double rate, double factor)
{
    int failed = 0;
    seed = 1;
    for (int try = 0; try < TRIES; try++) {
        struct pair rows[MOST_ROWS];
        double drift = 0.9 + 0.2 * uniform();
        for (size_t i = 0; i < count; i++) {
            double seconds = i ? 7.5 / (double)(count - 1) : 2.5;
            rows[i].side[BEFORE] = sample(seconds, rate);
            rows[i].side[AFTER] = sample(seconds * drift * (i ? 1 : factor), rate);
        }
        bool slower = false;
        for (size_t i = 0; i < (factor == 1 ? count : 1); i++) {
            bool members[MOST_ROWS] = {0};
            members[i] = true;
            slower |= judge(rows, count, members, (struct limits){0.1, 0.2}, 1).slower;
        }
        failed += slower;
    }
    return failed;
}

START_TEST(quarter_made_30_percent_slower_fails_19_times_in_20)
{
    ck_assert_int_ge(failures(2, rates[_i], 1.3), TRIES * 19 / 20);
    ck_assert_int_ge(failures(4, rates[_i], 1.3), TRIES * 19 / 20);
    ck_assert_int_ge(failures(MOST_ROWS, rates[_i], 1.3), TRIES * 19 / 20);
}
END_TEST

START_TEST(unchanged_program_fails_at_most_once_in_20)
{
    ck_assert_int_le(failures(2, rates[_i], 1), TRIES / 20);
    ck_assert_int_le(failures(4, rates[_i], 1), TRIES / 20);
    ck_assert_int_le(failures(10, rates[_i], 1), TRIES / 20);
}
END_TEST

START_TEST(few_samples_raise_no_false_alarms)
{
    ck_assert_int_le(failures(4, 10, 1), TRIES / 20);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, quarter_made_30_percent_slower_fails_19_times_in_20, 0, COUNT_OF(rates));
    tcase_add_loop_test(tests, unchanged_program_fails_at_most_once_in_20, 0, COUNT_OF(rates));
    tcase_add_test(tests, few_samples_raise_no_false_alarms);
}
