/* Works on logarithms of ratios of CPU time, whose sampling error is that of two Poisson counts. */
#include "cli/diff/verdict.h"

#include "cli/terminal.h"

#include <math.h>

/* The chance of a false alarm in one comparison, which functions share in proportion to their time. */
#define FALSE_ALARMS 0.04

/* Functions differ in how much a busy neighbour slows them, so one may stray from the others by this part of
 * the machine's drift. */
#define STRAY 0.8

/* About how far most functions strayed in tests/cli/bench.py's recordings. */
#define FUNCTION_JITTER 0.03

/* A function that is this far from the median, both in standard deviations and as a logarithm, has changed,
 * and says nothing of the machine. Leaving out nearer ones lost a real slowdown in those recordings. */
#define OUTLIER_SIGMAS 3.0
#define OUTLIER_DISTANCE 0.3

struct estimate {
    double value, variance;
};

/* Half a sample more on each side keeps a function that one side lacks finite. */
static struct estimate log_ratio(struct pair pair)
{
    struct amount before = pair.side[BEFORE], after = pair.side[AFTER];
    double period = (double)(before.weight + after.weight + 1) / (double)(before.samples + after.samples + 1);
    return (struct estimate){
        log(((double)after.weight + period / 2) / ((double)before.weight + period / 2)),
        1 / ((double)before.samples + 0.5) + 1 / ((double)after.samples + 0.5),
    };
}

double pair_sigmas(struct pair pair, double drift)
{
    double samples = (double)(pair.side[BEFORE].samples + pair.side[AFTER].samples);
    double weight = (double)pair.side[AFTER].weight + (double)pair.side[BEFORE].weight * drift;
    return samples
               ? pair_gain(pair, drift) / (weight * sqrt(1 / samples + FUNCTION_JITTER * FUNCTION_JITTER / 4))
               : 0;
}

static int compare_estimates(const void *left, const void *right)
{
    const struct estimate *a = left, *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

/* Each row counts by its precision. */
static double median_ratio(const struct pair *rows, size_t count, const bool *excluded)
{
    struct estimate *ratios = zeroed(count, sizeof *ratios);
    size_t used = 0;
    double half = 0, median = 0;
    for (size_t i = 0; i < count; i++) {
        if ((!excluded || !excluded[i]) && rows[i].side[BEFORE].samples && rows[i].side[AFTER].samples) {
            ratios[used] = log_ratio(rows[i]);
            half += 0.5 / ratios[used++].variance;
        }
    }
    qsort(ratios, used, sizeof *ratios, compare_estimates);
    for (size_t i = 0; i < used && half > 0; i++) {
        half -= 1 / ratios[i].variance;
        median = ratios[i].value;
    }
    free(ratios);
    return median;
}

static bool is_outlier(struct pair pair, double median)
{
    return fabs(log_ratio(pair).value - median) > OUTLIER_DISTANCE &&
           fabs(pair_sigmas(pair, exp(median))) > OUTLIER_SIGMAS;
}

static struct estimate steady_ratio(const struct pair *rows, size_t count, const bool *excluded)
{
    double median = median_ratio(rows, count, excluded);
    struct pair steady = {0};
    for (size_t i = 0; i < count; i++)
        if ((!excluded || !excluded[i]) && !is_outlier(rows[i], median))
            pair_add(&steady, rows[i]);
    return log_ratio(steady);
}

double estimate_drift(const struct pair *rows, size_t count, const bool *excluded, struct limits limits)
{
    double drift = steady_ratio(rows, count, excluded).value;
    return fabs(drift) <= log1p(limits.drift) ? exp(drift) : 1;
}

/* The z that a standard normal variable exceeds with this chance. */
static double upper_quantile(double chance)
{
    double low = 0, high = 8;
    while (high - low > 1e-3) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) / 2 > chance ? &low : &high) = middle;
    }
    return high;
}

static struct verdict weigh(double change, double noise, struct limits limits)
{
    return (struct verdict){expm1(change), expm1(noise), change > MAX(noise, log1p(limits.slowdown))};
}

struct verdict judge(const struct pair *rows, size_t count, const bool *members, struct limits limits,
                     double strictness)
{
    struct pair own = {0}, all = {0};
    for (size_t i = 0; i < count; i++) {
        pair_add(&all, rows[i]);
        if (members[i])
            pair_add(&own, rows[i]);
    }
    double share = percent_of(own.side[BEFORE].weight + own.side[AFTER].weight,
                              all.side[BEFORE].weight + all.side[AFTER].weight) /
                   100;
    double z = upper_quantile(FALSE_ALARMS * share / strictness), most_drift = log1p(limits.drift);
    struct estimate ratio = log_ratio(own), drift = steady_ratio(rows, count, members);

    /* By itself, it must be slower than any machine explains. */
    struct verdict alone = weigh(ratio.value, most_drift + z * sqrt(ratio.variance), limits);
    if (fabs(drift.value) > most_drift)
        return alone;
    /* Beside the others it may be less so, but it must take more time, lest they have only become faster. */
    double noise = MAX(z * sqrt(ratio.variance + drift.variance), log1p(STRAY * limits.drift));
    noise = MAX(noise, sqrt(ratio.variance) - drift.value);
    struct verdict beside = weigh(ratio.value - drift.value, noise, limits);
    return beside.slower || (!alone.slower && beside.noise < alone.noise) ? beside : alone;
}
