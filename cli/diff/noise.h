/* How far an estimate may be from the truth, when a few runs are all that shows how runs vary. */
#pragma once

enum { JITTERS = 24 };

/* Variances are of the estimate. */
struct noise_evidence {
    double sampling;  /* known from the samples */
    double jitter;    /* what differences between runs are expected to add */
    double seen;      /* all of it, as the runs show it */
    unsigned freedom; /* of `seen`; 0 for one pair of runs */
};

/* A mixture of normal distributions, one for each jitter that the runs may have. */
struct noise {
    double deviation[JITTERS], weight[JITTERS];
};

struct noise noise_estimate(struct noise_evidence evidence);

/* The error that is exceeded, in one direction, with this chance. */
double noise_margin(const struct noise *noise, double chance);
