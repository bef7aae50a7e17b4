/* Weighs each of the others by its time, over a power of how far it strays from the part from slice to slice.
 */
#include "cli/diff/reference.h"

#include "cli/terminal.h"

#include <math.h>

/* On the programs of tests/bench/quarters/, this does as well as solving for the weights of least variance.
 */
#define STRAYING_POWER 3

/* Less is luck. */
#define LEAST_STRAYING 0.002

/* A function with fewer samples on a side has no say in whether all changed alike. */
enum { LEAST_WITNESS = 100 };

static void add_scaled(struct series *sum, const struct series *series, double factor,
                       const struct design *design)
{
    for (int side = 0; side < SIDES; side++)
        for (size_t run = 0; run < design->runs[side]; run++)
            for (int slice = 0; slice < SLICES; slice++)
                sum->time[side][run][slice] += factor * series->time[side][run][slice];
}

/* The mean square of the difference of their shares of a slice, each over its share of the side. So a change
 * between the sides does not count. */
static double straying(const struct series *own, const struct series *other, const struct series *all,
                       const struct design *design)
{
    double squares = 0, count = 0;
    for (int side = 0; side < SIDES; side++) {
        double whole = series_side_time(all, side, design);
        double own_scale = whole / (series_side_time(own, side, design) + 1);
        double other_scale = whole / (series_side_time(other, side, design) + 1);
        for (size_t run = 0; run < design->runs[side]; run++)
            for (int slice = 0; slice < SLICES; slice++) {
                double gap =
                    (own_scale * own->time[side][run][slice] - other_scale * other->time[side][run][slice]) /
                    (all->time[side][run][slice] + 1);
                squares += gap * gap;
                count++;
            }
    }
    return fmax(squares / count, LEAST_STRAYING);
}

static bool is_unanimous(const struct series *blend, const struct series *others, size_t count,
                         const struct design *design)
{
    double change = series_change(blend, design);
    size_t witnesses = 0;
    for (size_t i = 0; i < count; i++) {
        if (fmin(others[i].samples[BEFORE], others[i].samples[AFTER]) < LEAST_WITNESS)
            continue;
        if (fabs(series_change(&others[i], design) - change) > fabs(change) / 2)
            return false;
        witnesses++;
    }
    return witnesses > 1;
}

void reference_blend(struct series *blend, const struct series *own, const struct series *others,
                     size_t count, const struct design *design)
{
    struct series all = {0};
    for (size_t i = 0; i < count; i++) {
        add_scaled(&all, &others[i], 1, design);
        all.samples[BEFORE] += others[i].samples[BEFORE];
        all.samples[AFTER] += others[i].samples[AFTER];
    }
    *blend = (struct series){.plain_change = series_change(&all, design)};
    add_scaled(&all, own, 1, design);
    double *factors = zeroed(count, sizeof *factors), time = 0, weighted = 0;
    for (size_t i = 0; i < count; i++) {
        double its_time =
            series_side_time(&others[i], BEFORE, design) + series_side_time(&others[i], AFTER, design);
        factors[i] = pow(straying(own, &others[i], &all, design), -STRAYING_POWER);
        time += its_time;
        weighted += factors[i] * its_time;
    }
    for (size_t i = 0; time && i < count; i++)
        add_scaled(blend, &others[i], factors[i] * time / weighted, design);
    for (int side = 0; side < SIDES; side++) {
        double sum = 0, squares = 0;
        for (size_t i = 0; i < count; i++) {
            sum += factors[i] * others[i].samples[side];
            squares += factors[i] * factors[i] * others[i].samples[side];
        }
        blend->samples[side] = sum ? sum * sum / squares : 0;
    }
    blend->is_unanimous = is_unanimous(blend, others, count, design);
    free(factors);
}
