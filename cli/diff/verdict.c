/* Works on logarithms of ratios of CPU time. Their noise is first taken from the variation within the
 * recordings, and then, the more there are, from the variation between them. */
#include "cli/diff/verdict.h"

#include "cli/diff/noise.h"

#include <math.h>

/* The standard deviations between runs that are expected until the runs say otherwise, as parts of the
 * allowed drift: of a function beside the others, of one that runs at another time than they do, and of the
 * machine between one run and the next. Set on the programs of tests/bench/quarters/, on a busy machine. */
#define MIXED_JITTER 0.16
#define PHASE_JITTER 0.25
#define MACHINE_JITTER 0.25

/* Several runs can show a jitter to be larger, so less of it need be expected. */
#define MEASURED_JITTER 0.75

/* A function feels a change of the machine more or less than the others do, by this part of it. */
#define UNEVEN_FEELING 0.2

/* The machine's expected jitter counts as this many rounds beside those that show it. */
#define PRIOR_ROUNDS 2

/* The runs outweigh the expected slope once the squares of the rest's deviations add up to this. */
#define SLOPE_PRIOR 0.02
#define STEEPEST_SLOPE 1.5

/* For pair_sigmas, which sees no runs. */
#define ROW_JITTER 0.03

/* From this many rounds on, alternation measures the machine's drift, and none is allowed for. */
enum { LEAST_ROUNDS = 3 };

/* The early looks overlap much, and add about a third to the last. */
#define EARLY_FALSE_ALARMS 0.0005
#define LAST_FALSE_ALARMS 0.007

/* Fewer samples say nothing of the machine. */
enum { LEAST_REFERENCE = 30 };

/* Judging a part by itself gets this much of its false alarms, and judging it beside the rest the others. */
#define ALONE_SHARE 0.1

/* This part of a slowdown beside the rest must show in seconds. Several functions seldom become faster by the
 * same amount, unless the machine does. */
#define LEAST_REAL (1.0 / 3)
#define LEAST_REAL_IF_UNANIMOUS 0.1

/* And this part must show beside the plain sum of the rest. */
#define LEAST_BESIDE_ALL 0.5

/* A change of this part of the noise is worth more runs. */
#define SUSPICION 0.7

#define INTERVAL_TAIL 0.025

/* A slowdown is clearly above the limit once the chance that it is below is this small. */
#define CLEAR_TAIL 0.25

struct estimate {
    double value;
    double machine; /* what has been taken out of it */
    struct noise noise;
};

/* What each estimate of a part is made from. */
struct subject {
    const struct series *own, *rest;
    const struct experiment *experiment;
    struct dispersion dispersion;
    double share;   /* `own`'s, of both; 1 if the rest is no reference */
    double machine; /* the variance of their total */
    double poisson; /* the variance of `own` against `rest`, if the samples were independent */
};

bool experiment_cancels_drift(const struct experiment *experiment)
{
    return experiment->design.alternated && experiment->design.runs[AFTER] >= LEAST_ROUNDS;
}

double false_alarms_after(size_t rounds, bool is_last)
{
    size_t look = LEAST_ROUNDS;
    while (look < rounds)
        look += 1 + look / 8;
    return is_last ? LAST_FALSE_ALARMS : look == rounds ? EARLY_FALSE_ALARMS : 0;
}

double pair_sigmas(struct pair pair, double drift)
{
    double samples = (double)(pair.side[BEFORE].samples + pair.side[AFTER].samples);
    double weight = (double)pair.side[AFTER].weight + (double)pair.side[BEFORE].weight * drift;
    return samples ? pair_gain(pair, drift) / (weight * sqrt(1 / samples + ROW_JITTER * ROW_JITTER / 4)) : 0;
}

static double square(double value)
{
    return value * value;
}

static bool is_reference(const struct series *series)
{
    return fmin(series->samples[BEFORE], series->samples[AFTER]) >= LEAST_REFERENCE;
}

/* The variance that such a jitter gives an estimate. */
static double jitter_variance(const struct experiment *experiment, double jitter)
{
    const size_t *runs = experiment->design.runs;
    /* With --drift 0, the runs must still be able to show a jitter. */
    double drift =
        design_freedom(&experiment->design) ? fmax(experiment->drift, ROW_JITTER) : experiment->drift;
    return square(jitter * drift) * (1 / (double)runs[BEFORE] + 1 / (double)runs[AFTER]);
}

/* From their total. One pair of runs does not show it, but has the allowance for drift instead. */
static double machine_variance(const struct subject *subject)
{
    const struct design *design = &subject->experiment->design;
    double freedom = design_freedom(design), share = subject->share;
    double seen = series_variance_between_runs(subject->own, share, subject->rest, 1 - share, design);
    double expected = freedom ? jitter_variance(subject->experiment, MACHINE_JITTER) : 0;
    double poisson = square(share) * series_poisson_variance(subject->own) +
                     square(1 - share) * series_poisson_variance(subject->rest);
    return (PRIOR_ROUNDS * fmax(expected, poisson) + freedom * seen) / (PRIOR_ROUNDS + freedom);
}

static struct subject subject_of(const struct series *own, const struct series *rest,
                                 const struct experiment *experiment)
{
    struct subject subject = {own, rest, experiment, series_dispersion(own, rest, &experiment->design),
                              .share = 1};
    if (is_reference(rest)) {
        double samples = own->samples[BEFORE] + own->samples[AFTER];
        subject.share = samples / (samples + rest->samples[BEFORE] + rest->samples[AFTER]);
        subject.poisson = series_poisson_variance(own) + series_poisson_variance(rest);
    }
    subject.machine = machine_variance(&subject);
    return subject;
}

/* `own`'s change times `own_factor`, plus `rest`'s times `rest_factor`. That is a multiple of their
 * difference, which has the errors of sampling, and one of their total, which has the machine's. */
static struct estimate estimate(const struct subject *subject, double own_factor, double rest_factor)
{
    const struct experiment *experiment = subject->experiment;
    const struct design *design = &experiment->design;
    struct dispersion dispersion = subject->dispersion;
    double of_difference = square(own_factor * (1 - subject->share) - rest_factor * subject->share);
    double of_total = square(own_factor + rest_factor);
    /* A short burst is sampled exactly, but does not repeat exactly. */
    double jitter = dispersion.is_mixed
                        ? jitter_variance(experiment, MIXED_JITTER) + dispersion.wander * subject->poisson
                        : fmax(jitter_variance(experiment, PHASE_JITTER), subject->poisson) -
                              dispersion.sampling * subject->poisson;
    jitter = fmax(jitter, jitter_variance(experiment, MIXED_JITTER));
    unsigned freedom = design_freedom(design);
    double machine = -rest_factor * series_change(subject->rest, design);
    if (!freedom && own_factor)
        jitter += square(UNEVEN_FEELING * machine);
    struct noise_evidence evidence = {
        .sampling = of_difference * dispersion.sampling * subject->poisson,
        .jitter =
            of_difference * jitter * (freedom ? square(MEASURED_JITTER) : 1) + of_total * subject->machine,
        .seen = series_variance_between_runs(subject->own, own_factor, subject->rest, rest_factor, design),
        .freedom = freedom,
    };
    return (struct estimate){own_factor * series_change(subject->own, design) - machine, machine,
                             noise_estimate(evidence)};
}

/* How much of the rest's change to take for the machine's, so that the least noise is left: all of it where
 * the machine varies more than the samples do, and none where the rest would only add its own noise. */
static double trust_in_rest(const struct subject *subject)
{
    const struct design *design = &subject->experiment->design;
    double share = subject->share, total = subject->machine;
    double difference = fmax(series_variance_between_runs(subject->own, 1, subject->rest, -1, design),
                             subject->dispersion.sampling * subject->poisson);
    return fmax(0, (total - share * (1 - share) * difference) / (total + square(share) * difference));
}

/* A busy neighbour slows some code more than other code, so the runs correct that trust: it is the slope of
 * the part's time over the rest's, among the runs of each side. */
static double slope_over_rest(const struct subject *subject)
{
    struct design unpaired = subject->experiment->design;
    unpaired.alternated = false;
    const struct series *own = subject->own, *rest = subject->rest;
    double covariance = (series_variance_between_runs(own, 1, rest, 1, &unpaired) -
                         series_variance_between_runs(own, 1, rest, -1, &unpaired)) /
                        4;
    double variance = series_variance_between_runs(own, 0, rest, 1, &unpaired);
    double prior = SLOPE_PRIOR / design_freedom(&unpaired) * 2 / (double)unpaired.runs[AFTER];
    return fmin(fmax((covariance + prior * trust_in_rest(subject)) / (variance + prior), 0), STEEPEST_SLOPE);
}

/* `allowance` is a change that may be the machine's. */
static struct verdict weigh(const struct estimate *change, double allowance, double chance,
                            const struct experiment *experiment)
{
    double noise = allowance + noise_margin(&change->noise, chance), allowed = log1p(experiment->slowdown);
    double interval = noise_margin(&change->noise, INTERVAL_TAIL);
    bool slower = change->value > fmax(noise, allowed);
    return (struct verdict){
        .change = expm1(change->value),
        .low = expm1(change->value - interval),
        .high = expm1(change->value + interval),
        .noise = expm1(noise),
        .machine = exp(change->machine),
        .slower = slower,
        .is_clear = slower && change->value - noise_margin(&change->noise, CLEAR_TAIL) > allowed,
        .suspect = !slower && change->value > fmax(SUSPICION * noise, allowed),
    };
}

/* Whether the rest changed by no more than the machine can have. */
static bool shows_machine(const struct subject *subject, double allowance)
{
    if (!is_reference(subject->rest))
        return false;
    struct estimate rest = estimate(subject, 0, 1);
    return fabs(rest.value) <= allowance + noise_margin(&rest.noise, INTERVAL_TAIL);
}

/* Whether a slowdown beside the rest is not merely that the rest, or the functions that weigh most in it,
 * became faster. */
static bool is_own_change(const struct subject *subject, double itself, double relative)
{
    if (experiment_cancels_drift(subject->experiment))
        return itself >= LEAST_REAL * relative;
    return itself >= (subject->rest->is_unanimous ? LEAST_REAL_IF_UNANIMOUS : LEAST_REAL) * relative &&
           itself - subject->rest->plain_change >= LEAST_BESIDE_ALL * relative;
}

struct verdict judge(const struct series *own, const struct series *rest, const struct experiment *experiment,
                     double share)
{
    struct subject subject = subject_of(own, rest, experiment);
    double chance = experiment->false_alarms * share;
    bool cancels = experiment_cancels_drift(experiment);
    double allowance = cancels ? 0 : log1p(experiment->drift);

    /* By itself, it must be slower than any machine explains. */
    struct estimate itself = estimate(&subject, 1, 0);
    struct verdict alone =
        weigh(&itself, allowance, chance * (is_reference(rest) ? ALONE_SHARE : 1), experiment);
    if (!shows_machine(&subject, allowance))
        return alone;

    /* Beside the rest it may be less so. */
    struct estimate relative = estimate(&subject, 1, cancels ? -slope_over_rest(&subject) : -1);
    struct verdict beside = weigh(&relative, 0, chance * (1 - ALONE_SHARE), experiment);
    if ((beside.slower || beside.suspect) && !is_own_change(&subject, itself.value, relative.value))
        return alone;
    return cancels || beside.slower || (!alone.slower && beside.noise < alone.noise) ? beside : alone;
}
