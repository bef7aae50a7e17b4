/* Means and variances of CPU times. */
#include "cli/diff/series.h"

#include <math.h>

/* A slice shows how a part varies if it has this many samples of the part and of the rest on each side, and
 * the part's share of it is within this factor of its mean. Other slices show the program's phases. */
#define LEAST_SLICE_SAMPLES 4
#define PHASE_FACTOR 2

/* With this many samples in each run, a part's mean is geometric, so a run that was disturbed weighs less. */
#define LEAST_RUN_SAMPLES 20

/* The count of switches weighs as much as this many degrees of freedom of the slices. */
#define SWITCHES_FREEDOM 4

/* More than this is likelier to be a long loop that falls into other slices in each run. */
#define MOST_WANDER 1.5

struct moments {
    double count, sum, squares;
};

struct portion {
    double own, all;
};

static void moments_add(struct moments *moments, double value)
{
    moments->count++;
    moments->sum += value;
    moments->squares += value * value;
}

static double squared_deviations(struct moments moments)
{
    return fmax(0, moments.squares - moments.sum * moments.sum / moments.count);
}

static double run_time(const struct series *series, int side, size_t run)
{
    double sum = 0;
    for (int slice = 0; slice < SLICES; slice++)
        sum += series->time[side][run][slice];
    return sum;
}

double series_side_time(const struct series *series, int side, const struct design *design)
{
    double sum = 0;
    for (size_t run = 0; run < design->runs[side]; run++)
        sum += run_time(series, side, run);
    return sum;
}

static double sample_time(const struct series *series, const struct design *design)
{
    return (series_side_time(series, BEFORE, design) + series_side_time(series, AFTER, design) + 1) /
           (series->samples[BEFORE] + series->samples[AFTER] + 1);
}

/* Here and below, half a sample more keeps the logarithm of a part that is missing finite. */
double series_change(const struct series *series, const struct design *design)
{
    double sample = sample_time(series, design), least = INFINITY, logarithms[SIDES] = {0};
    for (int side = 0; side < SIDES; side++)
        for (size_t run = 0; run < design->runs[side]; run++) {
            double time = run_time(series, side, run);
            least = fmin(least, time);
            logarithms[side] += log(time + sample / 2) / (double)design->runs[side];
        }
    if (least >= LEAST_RUN_SAMPLES * sample)
        return logarithms[AFTER] - logarithms[BEFORE];
    double half = sample / 2 / (double)MAX(design->runs[BEFORE], design->runs[AFTER]);
    return log((series_side_time(series, AFTER, design) / (double)design->runs[AFTER] + half) /
               (series_side_time(series, BEFORE, design) / (double)design->runs[BEFORE] + half));
}

double series_poisson_variance(const struct series *series)
{
    return 1 / (series->samples[BEFORE] + 0.5) + 1 / (series->samples[AFTER] + 0.5);
}

unsigned design_freedom(const struct design *design)
{
    return design->runs[AFTER] - 1 + (design->alternated ? 0 : design->runs[BEFORE] - 1);
}

double series_variance_between_runs(const struct series *own, double own_factor, const struct series *rest,
                                    double rest_factor, const struct design *design)
{
    double values[SIDES][MOST_RUNS] = {0}, freedom = MAX(design_freedom(design), 1);
    double own_half = sample_time(own, design) / 2, rest_half = sample_time(rest, design) / 2;
    struct moments sides[SIDES] = {0}, rounds = {0};
    for (int side = 0; side < SIDES; side++)
        for (size_t run = 0; run < design->runs[side]; run++) {
            values[side][run] = own_factor * log(run_time(own, side, run) + own_half) +
                                rest_factor * log(run_time(rest, side, run) + rest_half);
            moments_add(&sides[side], values[side][run]);
        }
    if (!design->alternated)
        return (squared_deviations(sides[BEFORE]) + squared_deviations(sides[AFTER])) / freedom *
               (1 / sides[BEFORE].count + 1 / sides[AFTER].count);
    for (size_t run = 0; run < design->runs[AFTER]; run++)
        moments_add(&rounds, values[AFTER][run] - values[BEFORE][run]);
    return squared_deviations(rounds) / freedom / rounds.count;
}

static void portion_add(struct portion *sum, const struct series *own, const struct series *rest, int side,
                        size_t run, int slice)
{
    sum->own += own->time[side][run][slice];
    sum->all += own->time[side][run][slice] + rest->time[side][run][slice];
}

static double share_of(struct portion portion)
{
    return portion.all ? portion.own / portion.all : 0;
}

static bool is_even(const struct series *own, const struct series *rest, const struct design *design,
                    int slice)
{
    double least = LEAST_SLICE_SAMPLES * sample_time(own, design);
    for (int side = 0; side < SIDES; side++) {
        struct portion portion = {0};
        for (size_t run = 0; run < design->runs[side]; run++)
            portion_add(&portion, own, rest, side, run, slice);
        double time = series_side_time(own, side, design),
               share = time / (time + series_side_time(rest, side, design));
        if (fmin(portion.own, portion.all - portion.own) < least ||
            fabs(log(share_of(portion) / share)) > log(PHASE_FACTOR))
            return false;
    }
    return true;
}

/* The mean square of what is left of the part's time in the `even` slices, once each run's share and each
 * slice's are taken out, over that of independent samples. */
static double residual_ratio(const struct series *own, const struct series *rest, const struct design *design,
                             const bool *even)
{
    struct portion whole = {0}, slices[SLICES] = {0}, runs[SIDES][MOST_RUNS] = {0};
    for (int side = 0; side < SIDES; side++)
        for (size_t run = 0; run < design->runs[side]; run++)
            for (int slice = 0; slice < SLICES; slice++)
                if (even[slice]) {
                    portion_add(&whole, own, rest, side, run, slice);
                    portion_add(&slices[slice], own, rest, side, run, slice);
                    portion_add(&runs[side][run], own, rest, side, run, slice);
                }
    struct moments residuals = {0};
    for (int side = 0; side < SIDES; side++)
        for (size_t run = 0; run < design->runs[side]; run++)
            for (int slice = 0; slice < SLICES; slice++)
                if (even[slice]) {
                    struct portion cell = {0};
                    portion_add(&cell, own, rest, side, run, slice);
                    double share = share_of(slices[slice]) + share_of(runs[side][run]) - share_of(whole);
                    moments_add(&residuals, cell.own - share * cell.all);
                }
    return residuals.squares / (whole.own * (1 - share_of(whole)) * sample_time(own, design));
}

struct dispersion series_dispersion(const struct series *own, const struct series *rest,
                                    const struct design *design)
{
    /* An evenly spaced sample errs only at the ends of each stretch, so half the switches bound the
     * variance of a count. */
    double by_switches = fmin(1, own->switches / 2 *
                                     (1 / (own->samples[BEFORE] + own->samples[AFTER] + 1) +
                                      1 / (rest->samples[BEFORE] + rest->samples[AFTER] + 1)));
    bool even[SLICES];
    double slices = 0, runs = (double)(design->runs[BEFORE] + design->runs[AFTER]);
    for (int slice = 0; slice < SLICES; slice++)
        slices += even[slice] = is_even(own, rest, design, slice);
    if (2 * slices <= SLICES)
        return (struct dispersion){by_switches, 0, false};
    double freedom = (runs - 1) * (slices - 1),
           squares = residual_ratio(own, rest, design, even) * runs * slices;
    double by_slices = (squares + SWITCHES_FREEDOM * by_switches) / (freedom + SWITCHES_FREEDOM);
    double sampling = fmin(by_slices, by_switches);
    return (struct dispersion){sampling, fmin(by_slices - sampling, MOST_WANDER), true};
}
