/* Chooses what to judge, and keeps time that has only moved from counting as a slowdown. */
#include "cli/diff/candidates.h"

#include "cli/terminal.h"

/* A loss of this many standard deviations is time that went somewhere else. */
#define LOSS_SIGMAS 2.5

/* Totals overlap each other and functions' own times, so each gets a smaller chance of a false alarm. */
#define CALLER_STRICTNESS 1.5

/* A function is shared if none of its callers has more than this part of its time. */
#define SOLE_CALLER_SHARE 0.75

/* A library's routine must add this many times as much: one as small as memchr can take thrice as long in one
 * process as in the next, by where its data lies. The program's function that calls it is judged as ever. */
#define LIBRARY_GAIN 2.5

static double least_gain(const struct merged *merged)
{
    return LEAST_GAIN * (double)merged->whole.side[BEFORE].weight;
}

double row_least_gain(const struct merged *merged, uint32_t row)
{
    return least_gain(merged) * (merged->rows[row].is_programs ? 1 : LIBRARY_GAIN);
}

static bool gains_enough(const struct merged *merged, struct pair pair, double drift)
{
    return pair_gain(pair, MIN(drift, 1)) >= least_gain(merged);
}

static bool is_truncation(const struct merged *merged, uint32_t row)
{
    return strcmp(merged_label(merged, row)->name, TRUNCATED_NAME) == 0;
}

/* Calls from the program to shared functions, which may be slower under one caller only, and to libraries,
 * for which the caller takes the blame. */
static void list_calls(const struct merged *merged, double drift, struct candidate_list *out)
{
    struct intern keys = {0};
    struct candidate_list calls = {0};
    struct last_paths VEC(uint32_t) counted_in = {0};
    for (uint32_t path = 0; path < merged->paths.count; path++) {
        struct call_stack stack = merged_stack(merged, path);
        for (size_t i = 1; i < stack.depth; i++) {
            uint32_t caller = stack.frames[i], callee = stack.frames[i - 1];
            if (!merged->rows[caller].is_programs || caller == callee)
                continue;
            uint32_t id = intern_pair(&keys, caller, callee);
            if (id >= calls.count) {
                must(vec_push(&calls,
                              (struct candidate){.row = caller, .callee = callee, .with_callees = true}));
                must(vec_push(&counted_in, NO_ID));
            }
            if (counted_in.items[id] != path)
                pair_add(&calls.items[id].time, merged->paths.items[path].time);
            counted_in.items[id] = path;
        }
    }
    vec_each (call, &calls) {
        double callees = (double)merged->rows[call->callee].total.side[AFTER].weight;
        bool is_shared = (double)call->time.side[AFTER].weight < SOLE_CALLER_SHARE * callees;
        if ((is_shared || !merged->rows[call->callee].is_programs) && call->time.side[BEFORE].samples &&
            gains_enough(merged, call->time, drift) && !is_truncation(merged, call->row))
            must(vec_push(out, *call));
    }
    vec_free(&counted_in);
    vec_free(&calls);
    intern_free(&keys);
}

struct candidate_list candidates_list(const struct merged *merged, double drift)
{
    struct candidate_list all = {0};
    for (uint32_t id = 0; id < merged_row_count(merged); id++) {
        const struct merged_row *row = &merged->rows[id];
        if (is_truncation(merged, id))
            continue;
        if ((double)row->own.side[AFTER].weight >= least_gain(merged))
            must(vec_push(&all, (struct candidate){.row = id, .callee = NO_ID}));
        if (row->total.side[AFTER].weight > row->own.side[AFTER].weight &&
            gains_enough(merged, row->total, drift))
            must(vec_push(&all, (struct candidate){.row = id, .callee = NO_ID, .with_callees = true}));
    }
    list_calls(merged, drift, &all);
    return all;
}

static bool is_on_path(const struct merged *merged, const struct candidate *candidate, uint32_t path)
{
    if (!candidate->with_callees)
        return merged->paths.items[path].owner == candidate->row;
    struct call_stack stack = merged_stack(merged, path);
    for (size_t i = 0; i < stack.depth; i++)
        if (stack.frames[i] == candidate->row &&
            (candidate->callee == NO_ID || (i && stack.frames[i - 1] == candidate->callee)))
            return true;
    return false;
}

bool *candidate_paths(const struct merged *merged, const struct candidate *candidate, const bool *explained)
{
    bool *members = zeroed(merged->paths.count, sizeof *members);
    for (uint32_t path = 0; path < merged->paths.count; path++)
        members[path] = !explained[path] && !merged->paths.items[path].is_background &&
                        is_on_path(merged, candidate, path);
    return members;
}

/* The rows that call `row` or are called by it. The caller frees them. */
static bool *find_neighbours(const struct merged *merged, uint32_t row)
{
    bool *neighbours = zeroed(merged_row_count(merged), sizeof *neighbours);
    for (uint32_t path = 0; path < merged->paths.count; path++) {
        struct call_stack stack = merged_stack(merged, path);
        for (size_t i = 1; i < stack.depth; i++) {
            neighbours[stack.frames[i]] |= stack.frames[i - 1] == row;
            neighbours[stack.frames[i - 1]] |= stack.frames[i] == row;
        }
    }
    return neighbours;
}

/* Adds the paths that the candidate's new time may merely have come from: a caller's or a callee's, as
 * inlining can differ between runs; those cut short; and code that it may be under another name. */
static void add_sources(const struct merged *merged, const struct candidate *candidate, double drift,
                        bool *members)
{
    bool *neighbours = find_neighbours(merged, candidate->row);
    bool is_new = is_one_sided(merged->rows[candidate->row].total);
    bool by_shape = !function_is_named(merged_label(merged, candidate->row));
    for (uint32_t path = 0; path < merged->paths.count; path++) {
        struct call_stack stack = merged_stack(merged, path);
        uint32_t owner = merged->paths.items[path].owner, root = stack.frames[stack.depth - 1];
        members[path] |= neighbours[owner] && pair_sigmas(merged->rows[owner].own, drift) < -LOSS_SIGMAS;
        members[path] |= candidate->with_callees && is_truncation(merged, root) &&
                         pair_sigmas(merged->rows[root].total, drift) < -LOSS_SIGMAS;
        for (size_t i = 0; i < stack.depth; i++) {
            uint32_t row = candidate->with_callees ? stack.frames[i] : owner;
            members[path] |= (is_new || (by_shape && !function_is_named(merged_label(merged, row)))) &&
                             is_one_sided(merged->rows[row].total);
        }
    }
    free(neighbours);
}

void candidate_judge(const struct merged *merged, struct candidate *candidate, const bool *explained,
                     const struct experiment *experiment, double drift)
{
    bool *members = candidate_paths(merged, candidate, explained);
    struct pair time = candidate->time = merged_sum(merged, members);
    const struct amount *whole = merged->whole.side;
    double share = percent_of(time.side[BEFORE].weight + time.side[AFTER].weight,
                              whole[BEFORE].weight + whole[AFTER].weight) /
                   100 / (candidate->with_callees ? CALLER_STRICTNESS : 1);
    struct verdict *verdict = &candidate->verdict;
    *verdict = merged_judge(merged, members, explained, experiment, share);
    if (verdict->slower || verdict->suspect) {
        add_sources(merged, candidate, drift, members);
        *verdict = merged_judge(merged, members, explained, experiment, share);
        candidate->has_moved = !verdict->slower && !verdict->suspect;
    }
    uint32_t innermost = candidate->callee == NO_ID ? candidate->row : candidate->callee;
    if (pair_gain(time, MIN(verdict->machine, 1)) < row_least_gain(merged, innermost) ||
        !gains_enough(merged, merged_sum(merged, members), verdict->machine))
        verdict->slower = verdict->suspect = false;
    free(members);
}
