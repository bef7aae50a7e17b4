/* Bayes's rule over a grid of jitters. Student's t would forget what is known of sampling, which is most of
 * the noise in short runs, and so would need many more of them. */
#include "cli/diff/noise.h"

#include <math.h>

/* The logarithm of a jitter's standard deviation is expected to follow a t distribution of this width and
 * these degrees of freedom: one function in 15 varies five times as much as most, as cache-bound code can. */
#define PRIOR_WIDTH 0.8
#define PRIOR_FREEDOM 3

/* The grid, in those widths. */
#define GRID_START (-2.0)
#define GRID_STEP 0.3

#define LEAST_VARIANCE 1e-8
#define MARGIN_PRECISION 1e-4

struct noise noise_estimate(struct noise_evidence evidence)
{
    struct noise noise;
    double scores[JITTERS], best = -INFINITY, sum = 0;
    for (int i = 0; i < JITTERS; i++) {
        /* One pair of runs has nothing to choose by, so there the expectation stands. */
        double place = evidence.freedom ? GRID_START + i * GRID_STEP : 0;
        double variance = evidence.sampling + evidence.jitter * exp(2 * PRIOR_WIDTH * place) + LEAST_VARIANCE;
        noise.deviation[i] = sqrt(variance);
        scores[i] = -((PRIOR_FREEDOM + 1) * log1p(place * place / PRIOR_FREEDOM) +
                      evidence.freedom * (log(variance) + evidence.seen / variance)) /
                    2;
        best = fmax(best, scores[i]);
    }
    for (int i = 0; i < JITTERS; i++)
        sum += noise.weight[i] = exp(scores[i] - best);
    for (int i = 0; i < JITTERS; i++)
        noise.weight[i] /= sum;
    return noise;
}

static double tail(const struct noise *noise, double error)
{
    double chance = 0;
    for (int i = 0; i < JITTERS; i++)
        chance += noise->weight[i] * erfc(error / noise->deviation[i] / M_SQRT2) / 2;
    return chance;
}

double noise_margin(const struct noise *noise, double chance)
{
    double low = 0, high = 32;
    while (high - low > MARGIN_PRECISION) {
        double middle = (low + high) / 2;
        *(tail(noise, middle) > chance ? &low : &high) = middle;
    }
    return high;
}
