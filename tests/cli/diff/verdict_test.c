/* How often comparisons of simulated runs are right. A program calls four functions in turn, each for a
 * quarter of the time, and a timer samples it. The machine's speed and each function's differ by run. */
#include "cli/diff/comparison.h"
#include "tests/support/unit.h"

#include <math.h>

enum { FUNCTIONS = 4, CACHE_BOUND = FUNCTIONS - 1, LUCKY_RUNS = 4 };

#define PERIOD (4 * MILLISECOND)

struct world {
    double call;                           /* seconds in one call */
    double machine, function, cache_bound; /* standard deviations between runs */
    double deafness; /* the part of the machine's change that function 0 does not feel */
    double luck;     /* the part of its time that the machine saves in the first LUCKY_RUNS of AFTER */
};

/* Calls that are much shorter than the period are sampled as if at random. */
static const struct world busy = {0.006, 0.04, 0.02, 0.04, 0, 0},
                          short_calls = {0.0005, 0.04, 0.02, 0.04, 0, 0},
                          erratic = {0.006, 0.1, 0.03, 0.25, 0, 0},
                          uneven = {0.006, 0.25, 0.02, 0.04, 0.6, 0};

struct trial {
    struct profile profiles[SIDES][MOST_RUNS];
    size_t runs;
};

static uint64_t seed;

static double uniform(void)
{
    return ((double)(unit_random(&seed) & 0xffffffff) + 0.5) / 0x1p32;
}

static double jitter(double deviation)
{
    return exp(deviation * sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform()));
}

/* Function 0 takes `factor` times as long. */
static void simulate(struct profile *profile, const struct world *world, double seconds, double factor,
                     double luck)
{
    struct function_table *functions = &profile->symbolizer.functions;
    double machine = jitter(world->machine) * (1 - luck), calls[FUNCTIONS];
    profile->stack_amounts = zeroed(FUNCTIONS, sizeof *profile->stack_amounts);
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        struct profile_function function = {.name = (char[]){(char)('a' + i), '\0'}};
        uint32_t frame = functions_add_frame(
            functions, (struct profile_frame){.function = functions_add(functions, function)}, NULL);
        intern_add(&profile->stacks, &frame, sizeof frame);
        calls[i] = world->call * machine * (i ? 1 : factor / pow(machine, world->deafness)) *
                   jitter(i == CACHE_BOUND ? world->cache_bound : world->function);
    }
    int64_t until_tick = (int64_t)(uniform() * PERIOD);
    for (uint32_t call = 0; call < (uint32_t)(seconds / world->call); call++) {
        uint32_t stack = call % FUNCTIONS;
        until_tick -= (int64_t)(SECOND * calls[stack] * (0.5 + uniform()));
        for (; until_tick < 0; until_tick += PERIOD) {
            must(vec_push(&profile->samples, (struct profile_sample){.weight = PERIOD, .stack = stack}));
            amount_add(&profile->stack_amounts[stack], (struct amount){1, PERIOD});
            profile->weight += PERIOD;
        }
    }
}

static void add_round(struct trial *trial, const struct world *world, double seconds, double factor)
{
    simulate(&trial->profiles[BEFORE][trial->runs], world, seconds, 1, 0);
    double luck = trial->runs < LUCKY_RUNS ? world->luck : 0;
    simulate(&trial->profiles[AFTER][trial->runs++], world, seconds, factor, luck);
}

struct tally {
    int failed, named, settled;
    size_t rounds;
};

/* Counts the outcome, and returns true, if it is settled or `is_last`. */
static bool conclude(struct tally *tally, struct trial *trial, bool alternated, double false_alarms,
                     bool is_last)
{
    struct comparison comparison = {.experiment = {{.alternated = alternated}, 0.1, 0.2, false_alarms}};
    for (enum side side = AFTER; side < SIDES; side++)
        for (size_t run = 0; run < trial->runs; run++)
            must(vec_push(&comparison.runs, (struct side_run){&trial->profiles[side][run], side, NULL}));
    comparison_run(&comparison);
    bool ends = is_last || comparison.is_settled;
    if (ends) {
        tally->settled += !is_last;
        tally->rounds += trial->runs;
        tally->failed += comparison.outcome == OUTCOME_SLOWER;
        vec_each (finding, &comparison.findings)
            tally->named += comparison.outcome == OUTCOME_SLOWER && finding->part.row == 0;
    }
    comparison_free(&comparison);
    for (size_t run = 0; ends && run < trial->runs; run++)
        for (int side = 0; side < SIDES; side++)
            profile_close(&trial->profiles[side][run]);
    return ends;
}

/* With `runs` recordings of 10 s on each side. */
static struct tally diff(int trials, const struct world *world, size_t runs, double factor)
{
    struct tally tally = {0};
    seed = 1;
    for (int i = 0; i < trials; i++) {
        struct trial *trial = zeroed(1, sizeof *trial);
        while (trial->runs < runs)
            add_round(trial, world, 10, factor);
        conclude(&tally, trial, false, DIFF_FALSE_ALARMS, true);
        free(trial);
    }
    return tally;
}

/* With runs of 1.5 s, of which 20 rounds take a minute. */
static struct tally compare(int trials, const struct world *world, size_t rounds, double factor)
{
    struct tally tally = {0};
    seed = 1;
    for (int i = 0; i < trials; i++) {
        struct trial *trial = zeroed(1, sizeof *trial);
        for (bool ended = false; !ended;) {
            add_round(trial, world, 1.5, factor);
            double false_alarms = false_alarms_after(trial->runs, trial->runs == rounds);
            ended = false_alarms > 0 && conclude(&tally, trial, true, false_alarms, trial->runs == rounds);
        }
        free(trial);
    }
    return tally;
}

START_TEST(one_pair_names_30_percent_18_times_in_20)
{
    ck_assert_int_ge(diff(100, &busy, 1, 1.3).named, 90);
}
END_TEST

START_TEST(one_unchanged_pair_fails_at_most_once_in_20)
{
    ck_assert_int_le(diff(200, &busy, 1, 1).failed, 10);
    ck_assert_int_le(diff(200, &short_calls, 1, 1).failed, 10);
}
END_TEST

START_TEST(compare_learns_how_much_a_function_feels_the_machine)
{
    ck_assert_int_ge(compare(100, &uneven, 20, 1.15).named, 90);
    ck_assert_int_le(compare(100, &uneven, 20, 1).failed, 1);
}
END_TEST

START_TEST(several_recordings_show_that_a_function_is_erratic)
{
    ck_assert_int_ge(diff(100, &erratic, 1, 1).failed, 20);
    ck_assert_int_le(diff(100, &erratic, 4, 1).failed, 5);
}
END_TEST

START_TEST(alternation_names_15_percent_19_times_in_20)
{
    ck_assert_int_ge(compare(60, &busy, 20, 1.15).named, 57);
}
END_TEST

START_TEST(unchanged_alternation_fails_at_most_once_in_100_and_mostly_ends_early)
{
    struct tally tally = compare(100, &busy, 20, 1);
    ck_assert_int_le(tally.failed, 1);
    ck_assert_int_ge(tally.settled, 80);
    ck_assert_int_le(compare(200, &busy, 4, 1).failed, 2);
}
END_TEST

/* The slower version's first four runs happen to have a machine that is faster by as much. */
START_TEST(slowdown_that_a_lucky_start_hides_is_not_passed)
{
    static const struct world lucky = {.call = 0.006, .luck = 0.17};
    ck_assert_int_ge(compare(20, &lucky, 20, 1.2).named, 19);
}
END_TEST

START_TEST(large_slowdown_takes_few_rounds)
{
    struct tally tally = compare(20, &busy, 20, 1.5);
    ck_assert_int_eq(tally.named, 20);
    ck_assert_uint_le(tally.rounds, 100);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, one_pair_names_30_percent_18_times_in_20);
    tcase_add_test(tests, one_unchanged_pair_fails_at_most_once_in_20);
    tcase_add_test(tests, compare_learns_how_much_a_function_feels_the_machine);
    tcase_add_test(tests, several_recordings_show_that_a_function_is_erratic);
    tcase_add_test(tests, alternation_names_15_percent_19_times_in_20);
    tcase_add_test(tests, unchanged_alternation_fails_at_most_once_in_100_and_mostly_ends_early);
    tcase_add_test(tests, slowdown_that_a_lucky_start_hides_is_not_passed);
    tcase_add_test(tests, large_slowdown_takes_few_rounds);
}
