/* Whether some functions became slower, beyond what sampling and the machine explain. Pure statistics, which
 * docs/ci.md describes. */
#pragma once

#include "cli/profile/tree.h"

struct pair {
    struct amount side[SIDES];
};

struct limits {
    double slowdown; /* 0.1 lets a function become 10% slower */
    double drift;    /* 0.2 lets the machine be 20% slower or faster in the second run */
};

struct verdict {
    double change; /* 0.3 for 30% slower, with the machine's drift taken out */
    double noise;  /* a smaller change may be chance */
    bool slower;
};

/* How many times slower the machine was, judging by the `rows` that are not `excluded`, which may be NULL.
 * Returns 1 if they changed by more than the machine can have. */
double estimate_drift(const struct pair *rows, size_t count, const bool *excluded, struct limits limits);

/* Judges the sum of the rows that are `members`. A `strictness` of n makes a false alarm n times rarer. */
struct verdict judge(const struct pair *rows, size_t count, const bool *members, struct limits limits,
                     double strictness);

/* By how many standard deviations the time rose, beyond the drift. */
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
