/* Whether a part of a program became slower, beyond what its noise explains. Pure statistics, which
 * docs/ci.md describes. */
#pragma once

#include "cli/diff/series.h"

/* The chance that unchanged code fails where there is only one look. */
#define DIFF_FALSE_ALARMS 0.03

/* Weights are of a mean run, and samples of all runs. */
struct pair {
    struct amount side[SIDES];
};

struct experiment {
    struct design design;
    double slowdown;     /* 0.1 lets a function become 10% slower */
    double drift;        /* 0.2 lets the machine be 20% slower or faster for one side */
    double false_alarms; /* the chance of one, which functions share in proportion to their time */
};

/* Changes are fractions: 0.3 for 30% slower. */
struct verdict {
    double change;    /* with `machine` taken out */
    double low, high; /* its 95% interval */
    double noise;     /* a smaller change may be chance */
    double machine;   /* how many times slower the machine is taken to have been */
    bool slower;
    bool is_clear; /* it is slower, and more runs would hardly bring it under the limit */
    bool suspect;  /* it looks slower, but may be noise */
};

/* Judges `own`, both by itself and beside `rest`, which shows the machine's speed and may be empty. `share`
 * is its part of the false alarms. */
struct verdict judge(const struct series *own, const struct series *rest, const struct experiment *experiment,
                     double share);

/* Whether it has enough rounds in alternation that no drift need be allowed for. */
bool experiment_cancels_drift(const struct experiment *experiment);

/* The chance of a false alarm that an experiment in alternation may spend after this many rounds: 0 if it is
 * not to be judged yet. Over all rounds they add up to less than 1%. */
double false_alarms_after(size_t rounds, bool is_last);

/* A change of fewer standard deviations may be noise. */
#define CLEAR_SIGMAS 3.0

/* By how many standard deviations of sampling the time rose, beyond the drift. */
double pair_sigmas(struct pair pair, double drift);

static inline void pair_add(struct pair *sum, struct pair more)
{
    amount_add(&sum->side[BEFORE], more.side[BEFORE]);
    amount_add(&sum->side[AFTER], more.side[AFTER]);
}

static inline bool is_one_sided(struct pair pair)
{
    return !pair.side[BEFORE].samples != !pair.side[AFTER].samples;
}

/* The time that was added, beyond the drift. */
static inline double pair_gain(struct pair pair, double drift)
{
    return (double)pair.side[AFTER].weight - (double)pair.side[BEFORE].weight * drift;
}
