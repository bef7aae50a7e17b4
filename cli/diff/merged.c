/* Merges recordings into call paths of rows, and sums any set of those. */
#include "cli/diff/merged.h"

#include "cli/diff/reference.h"
#include "cli/terminal.h"

#include <math.h>

/* A function that is this far from the median, both in standard deviations and as a logarithm, has changed,
 * and says nothing of the machine. */
#define OUTLIER_SIGMAS 3.0
#define OUTLIER_DISTANCE 0.3

/* A function with this part of the time is weighed by itself in a reference. The others are weighed as one.
 */
#define GROUP_SHARE 0.08
#define LEAST_GROUP_SAMPLES 100

struct call_stack merged_stack(const struct merged *merged, uint32_t path)
{
    size_t size;
    const uint32_t *rows = intern_key(&merged->stacks, path, &size);
    return (struct call_stack){rows, size / sizeof *rows};
}

static uint32_t add_path(struct merged *merged, const struct side_run *run, uint32_t stack_id)
{
    uint32_t rows[PROFILE_MAX_DEPTH];
    struct call_stack stack = profile_stack(run->profile, stack_id);
    for (size_t i = 0; i < stack.depth; i++)
        rows[i] = run->row_of[stack_function(run->profile, stack, i)];
    uint32_t path = intern_add(&merged->stacks, rows, stack.depth * sizeof *rows);
    if (path == merged->paths.count)
        must(vec_push(&merged->paths, (struct merged_path){0}));
    return path;
}

static void add_step(struct merged *merged, struct intern *steps, uint32_t from, uint32_t to)
{
    uint32_t id = intern_pair(steps, from, to);
    if (id == merged->steps.count)
        must(vec_push(&merged->steps, (struct merged_step){from, to, 0}));
    merged->steps.items[id].count++;
}

static void add_run(struct merged *merged, const struct side_run *run, size_t number, size_t runs,
                    struct intern *steps)
{
    const struct profile *profile = run->profile;
    uint32_t *path_of = zeroed(intern_count(&profile->stacks), sizeof *path_of); /* plus 1 */
    struct intern cells = {0};
    size_t first = merged->cells.count;
    uint64_t elapsed = 0;
    uint32_t previous = NO_ID;
    vec_each (sample, &profile->samples) {
        if (!path_of[sample->stack])
            path_of[sample->stack] = add_path(merged, run, sample->stack) + 1;
        uint32_t path = path_of[sample->stack] - 1, slice = elapsed / (profile->weight / SLICES + 1);
        size_t cell = first + intern_pair(&cells, path, slice);
        if (cell == merged->cells.count)
            must(vec_push(&merged->cells, (struct merged_cell){path, run->side, number, slice, {0}}));
        amount_add(&merged->cells.items[cell].amount, (struct amount){1, sample->weight});
        amount_add(&merged->paths.items[path].time.side[run->side],
                   (struct amount){1, sample->weight / runs});
        elapsed += sample->weight;
        if (previous != NO_ID && previous != path)
            add_step(merged, steps, previous, path);
        previous = path;
    }
    intern_free(&cells);
    free(path_of);
}

/* Returns whether any row is the program's by its source. */
static bool mark_programs_rows(struct merged *merged)
{
    bool any = false;
    for (uint32_t row = 0; row < merged_row_count(merged); row++)
        any |= merged->rows[row].is_programs = is_programs_own(merged_label(merged, row));
    for (uint32_t row = 0; !any && row < merged_row_count(merged); row++)
        merged->rows[row].is_programs = true;
    return any;
}

static void sum_rows(struct merged *merged)
{
    bool has_source = mark_programs_rows(merged);
    uint32_t *counted_in = zeroed(merged_row_count(merged), sizeof *counted_in); /* the last path, plus 1 */
    for (uint32_t id = 0; id < merged->paths.count; id++) {
        struct merged_path *path = &merged->paths.items[id];
        struct call_stack stack = merged_stack(merged, id);
        bool in_runtime = false, in_source = false;
        path->owner = stack.frames[0];
        for (size_t i = stack.depth; i--;) {
            uint32_t at = stack.frames[i];
            struct merged_row *row = &merged->rows[at];
            in_runtime |= merged_label(merged, at)->owner == OWNER_RUNTIME;
            in_source |= *merged_label(merged, at)->language != '\0';
            path->owner = row->is_programs ? at : path->owner;
            if (counted_in[at] == id + 1)
                continue;
            counted_in[at] = id + 1;
            pair_add(&row->total, path->time);
            row->depth += (double)((stack.depth - i) * path->time.side[AFTER].samples);
        }
        path->is_background = has_source && in_runtime && !in_source;
        pair_add(&merged->rows[stack.frames[0]].self, path->time);
        pair_add(&merged->rows[path->owner].own, path->time);
        pair_add(&merged->whole, path->time);
    }
    for (uint32_t row = 0; row < merged_row_count(merged); row++)
        merged->rows[row].depth /= (double)MAX(merged->rows[row].total.side[AFTER].samples, 1);
    free(counted_in);
}

static double ratio_of(struct pair pair)
{
    return ((double)pair.side[AFTER].weight + 1) / ((double)pair.side[BEFORE].weight + 1);
}

static int compare_ratios(const void *left, const void *right)
{
    double a = ratio_of(*(const struct pair *)left), b = ratio_of(*(const struct pair *)right);
    return (a > b) - (a < b);
}

static uint64_t precision_of(struct pair pair)
{
    return MIN(pair.side[BEFORE].samples, pair.side[AFTER].samples);
}

static double median_ratio(const struct merged *merged)
{
    struct pairs VEC(struct pair) pairs = {0};
    double half = 0, median = 1;
    for (uint32_t row = 0; row < merged_row_count(merged); row++) {
        must(vec_push(&pairs, merged->rows[row].own));
        half += (double)precision_of(merged->rows[row].own) / 2;
    }
    vec_sort(&pairs, compare_ratios);
    for (size_t i = 0; i < pairs.count && half > 0; i++) {
        half -= (double)precision_of(pairs.items[i]);
        median = ratio_of(pairs.items[i]);
    }
    vec_free(&pairs);
    return median;
}

void merged_build(struct merged *merged, struct side_runs *runs, const struct design *design)
{
    size_t numbers[SIDES] = {0};
    struct intern steps = {0};
    identities_assign(&merged->identities, runs);
    vec_each (run, runs)
        add_run(merged, run, numbers[run->side]++, design->runs[run->side], &steps);
    intern_free(&steps);
    merged->rows = zeroed(merged_row_count(merged), sizeof *merged->rows);
    sum_rows(merged);
    merged->groups = 1;
    for (uint32_t row = 0; row < merged_row_count(merged); row++)
        if ((double)precision_of(merged->rows[row].own) >
            fmax(GROUP_SHARE * (double)precision_of(merged->whole), LEAST_GROUP_SAMPLES))
            merged->rows[row].group = merged->groups++;
    double median = median_ratio(merged);
    vec_each (path, &merged->paths) {
        struct pair own = merged->rows[path->owner].own;
        path->is_steady = !path->is_background && (fabs(log(ratio_of(own) / median)) <= OUTLIER_DISTANCE ||
                                                   fabs(pair_sigmas(own, median)) <= OUTLIER_SIGMAS);
    }
}

void merged_free(struct merged *merged)
{
    identities_free(&merged->identities);
    intern_free(&merged->stacks);
    vec_free(&merged->paths);
    vec_free(&merged->cells);
    vec_free(&merged->steps);
    free(merged->rows);
}

struct pair merged_sum(const struct merged *merged, const bool *members)
{
    struct pair sum = {0};
    for (size_t path = 0; path < merged->paths.count; path++)
        if (members[path])
            pair_add(&sum, merged->paths.items[path].time);
    return sum;
}

struct verdict merged_judge(const struct merged *merged, const bool *members, const bool *excluded,
                            const struct experiment *experiment, double share)
{
    struct series own = {0}, rest, *groups = zeroed(merged->groups, sizeof *groups);
    vec_each (cell, &merged->cells) {
        if (!members[cell->path] && (excluded[cell->path] || !merged->paths.items[cell->path].is_steady))
            continue;
        struct series *series =
            members[cell->path] ? &own : &groups[merged->rows[merged->paths.items[cell->path].owner].group];
        series->time[cell->side][cell->run][cell->slice] += (double)cell->amount.weight;
        series->samples[cell->side] += (double)cell->amount.samples;
    }
    vec_each (step, &merged->steps)
        own.switches += members[step->from] != members[step->to] ? (double)step->count : 0;
    reference_blend(&rest, &own, groups, merged->groups, &experiment->design);
    free(groups);
    return judge(&own, &rest, experiment, share);
}
