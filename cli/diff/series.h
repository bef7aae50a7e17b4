/* The CPU time of a part of a program, by run and over time, and how much it varies. */
#pragma once

#include "cli/profile/tree.h"

/* A recording is cut into this many slices of equal CPU time. */
enum { SLICES = 12, MOST_RUNS = 100 };

struct design {
    size_t runs[SIDES];
    bool alternated; /* the sides took turns, so their runs pair up */
};

struct series {
    double time[SIDES][MOST_RUNS][SLICES];
    double samples[SIDES];
    double switches; /* how often a sample is in the part and the next is not, or the other way round */
    /* Of a blend of functions: */
    bool is_unanimous;   /* there are several, and all changed by about as much */
    double plain_change; /* that of their plain sum */
};

/* Of all its runs. */
double series_side_time(const struct series *series, int side, const struct design *design);

/* The logarithm of a mean run AFTER over a mean run BEFORE. The mean is geometric where samples allow. */
double series_change(const struct series *series, const struct design *design);

/* The variance of that, if the samples were independent. */
double series_poisson_variance(const struct series *series);

/* The degrees of freedom of the next. */
unsigned design_freedom(const struct design *design);

/* The variance of `own`'s change plus `rest`'s, each times its factor, as the runs show it. */
double series_variance_between_runs(const struct series *own, double own_factor, const struct series *rest,
                                    double rest_factor, const struct design *design);

/* What the runs show from within, as multiples of the variance of independent samples. */
struct dispersion {
    double sampling; /* at most 1: a timer's samples are evenly spaced */
    double wander;   /* beyond that, the part's speed changed against the rest's */
    bool is_mixed;   /* it ran all along, in turns with the rest, and so on the same machine */
};

struct dispersion series_dispersion(const struct series *own, const struct series *rest,
                                    const struct design *design);
