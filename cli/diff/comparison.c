/* Lays a slowdown on the deepest function of the program that explains it, takes that function's paths out,
 * and judges the others again. */
#include "cli/diff/comparison.h"

#include "cli/terminal.h"

#include <math.h>

/* This much of a time, or of a gain, is most of it. */
#define MOST 0.7

/* A function's other callers show whether it became slower if they have this much of its time. */
#define LEAST_ELSEWHERE 0.1

/* The whole program's part of the false alarms, beside the functions'. */
#define WHOLE_SHARE 0.2

/* A library's function is blamed only if it explains the change this much better than the program's. */
#define LIBRARY_HANDICAP 2.0

/* It is undecided if a function with a LARGE_SHARE may be this much further above the limit. */
#define BLIND_CHANGE 0.2

/* In fewer, one side may have had the faster machine each time, which hides a slowdown. */
enum { LEAST_ROUNDS_TO_PASS = 6 };

static double estimate_drift(const struct comparison *comparison)
{
    if (experiment_cancels_drift(&comparison->experiment))
        return 1;
    struct pair steady = {0};
    for (size_t path = 0; path < comparison->merged.paths.count; path++)
        if (comparison->merged.paths.items[path].is_steady && !comparison->explained[path])
            pair_add(&steady, comparison->merged.paths.items[path].time);
    double drift = ((double)steady.side[AFTER].weight + 1) / ((double)steady.side[BEFORE].weight + 1);
    return fabs(log(drift)) <= log1p(comparison->experiment.drift) ? drift : 1;
}

/* Greatest for the part that holds the most of the gain and the least besides. */
static double fit(const struct merged *merged, const struct candidate *part)
{
    double gain = pair_gain(part->time, part->verdict.machine);
    return gain * gain / (double)(part->time.side[BEFORE].weight + part->time.side[AFTER].weight) /
           (merged->rows[part->row].is_programs ? 1 : LIBRARY_HANDICAP);
}

static bool is_deeper(const struct merged *merged, const struct candidate *inner,
                      const struct candidate *outer)
{
    if (inner->row == outer->row)
        return outer->with_callees && outer->callee == NO_ID && inner != outer;
    return merged->rows[inner->row].is_programs &&
           merged->rows[inner->row].depth > merged->rows[outer->row].depth;
}

/* Whether a function of which `inside` runs under a caller has that caller to thank for its gain: it is
 * called elsewhere too, and did not become nearly as much slower there. */
static bool is_only_called_more(struct pair inside, struct pair all, double machine)
{
    double before = (double)inside.side[BEFORE].weight, elsewhere = (double)all.side[BEFORE].weight - before;
    double gain = pair_gain(inside, machine), gain_elsewhere = pair_gain(all, machine) - gain;
    return elsewhere >= LEAST_ELSEWHERE * (before + elsewhere) &&
           gain_elsewhere * before < (1 - MOST) * gain * elsewhere;
}

/* Whether `inside` slowed down clearly more than the remainder of `all`. */
static bool stands_out(struct pair inside, struct pair all)
{
    double ratio = (double)(all.side[AFTER].weight - inside.side[AFTER].weight + 1) /
                   (double)(all.side[BEFORE].weight - inside.side[BEFORE].weight + 1);
    return pair_sigmas(inside, ratio) > CLEAR_SIGMAS;
}

/* Whether deeper parts of `flagged` that run mostly within `outer` have most of its gain, or stand out. */
static bool is_explained_within(const struct comparison *comparison, const struct candidate_list *flagged,
                                const struct candidate *outer)
{
    const struct merged *merged = &comparison->merged;
    bool *within = candidate_paths(merged, outer, comparison->explained);
    bool *covered = zeroed(merged->paths.count, sizeof *covered);
    vec_each (inner, flagged) {
        if (!is_deeper(merged, inner, outer))
            continue;
        bool *common = candidate_paths(merged, inner, comparison->explained);
        for (size_t path = 0; path < merged->paths.count; path++)
            common[path] &= within[path];
        struct pair inside = merged_sum(merged, common);
        if ((double)inside.side[AFTER].weight >= MOST * (double)inner->time.side[AFTER].weight &&
            !is_only_called_more(inside, inner->time, inner->verdict.machine))
            for (size_t path = 0; path < merged->paths.count; path++)
                covered[path] |= common[path];
        free(common);
    }
    struct pair inside = merged_sum(merged, covered);
    double machine = outer->verdict.machine;
    bool is_explained = pair_gain(inside, machine) >= MOST * pair_gain(outer->time, machine) ||
                        stands_out(inside, outer->time);
    free(covered);
    free(within);
    return is_explained;
}

/* `flagged` is not empty. */
static const struct candidate *choose_culprit(const struct comparison *comparison,
                                              const struct candidate_list *flagged)
{
    const struct merged *merged = &comparison->merged;
    bool *passed_over = zeroed(flagged->count, sizeof *passed_over);
    size_t best = 0;
    for (size_t left = flagged->count; left; left--) {
        for (size_t i = 0; i < flagged->count; i++)
            if (!passed_over[i] &&
                (passed_over[best] || fit(merged, &flagged->items[i]) > fit(merged, &flagged->items[best])))
                best = i;
        if (!is_explained_within(comparison, flagged, &flagged->items[best]))
            break;
        passed_over[best] = true;
    }
    free(passed_over);
    return &flagged->items[best];
}

static uint32_t nearest_caller(const struct merged *merged, struct call_stack stack, size_t index)
{
    for (size_t i = index + 1; i < stack.depth; i++)
        if (merged->rows[stack.frames[i]].is_programs && stack.frames[i] != stack.frames[index])
            return stack.frames[i];
    return NO_ID;
}

/* The row that has most of `gain`, or NO_ID. Frees `gains`. */
static uint32_t main_holder(const struct merged *merged, double *gains, double gain)
{
    uint32_t best = 0;
    for (uint32_t row = 0; row < merged_row_count(merged); row++)
        best = gains[row] > gains[best] ? row : best;
    best = gains[best] >= MOST * gain ? best : NO_ID;
    free(gains);
    return best;
}

static void add_finding(struct comparison *comparison, const struct candidate *part)
{
    const struct merged *merged = &comparison->merged;
    bool *members = candidate_paths(merged, part, comparison->explained);
    double *callers = zeroed(merged_row_count(merged), sizeof *callers);
    double *callees = zeroed(merged_row_count(merged), sizeof *callees);
    for (uint32_t path = 0; path < merged->paths.count; path++) {
        if (!members[path])
            continue;
        comparison->explained[path] = true;
        struct call_stack stack = merged_stack(merged, path);
        size_t at = 0;
        while (stack.frames[at] != part->row)
            at++;
        double gain = pair_gain(merged->paths.items[path].time, part->verdict.machine);
        uint32_t caller = nearest_caller(merged, stack, at);
        if (caller != NO_ID)
            callers[caller] += gain;
        if (at)
            callees[stack.frames[at - 1]] += gain;
    }
    double gain = pair_gain(part->time, part->verdict.machine);
    struct finding finding = {*part, main_holder(merged, callers, gain), main_holder(merged, callees, gain)};
    must(vec_push(&comparison->findings, finding));
    free(members);
}

/* Makes findings of the candidates that are slower, or that are suspect. Each that is taken out leaves a
 * truer measure of the machine, by which a suspect may turn out to be slower too. */
static void blame(struct comparison *comparison, const struct candidate_list *all, bool suspects)
{
    struct candidate_list open = {0}, flagged = {0};
    vec_each (part, all)
        if (part->verdict.slower || part->verdict.suspect)
            must(vec_push(&open, *part));
    for (;;) {
        flagged.count = 0;
        vec_each (part, &open)
            if (suspects ? part->verdict.suspect : part->verdict.slower)
                must(vec_push(&flagged, *part));
        if (!flagged.count)
            break;
        add_finding(comparison, choose_culprit(comparison, &flagged));
        vec_each (part, &open)
            candidate_judge(&comparison->merged, part, comparison->explained, &comparison->experiment,
                            comparison->drift);
    }
    vec_free(&flagged);
    vec_free(&open);
}

static struct candidate judge_whole(const struct comparison *comparison)
{
    const struct merged *merged = &comparison->merged;
    bool *all = memset(zeroed(merged->paths.count, sizeof *all), true, merged->paths.count);
    struct candidate whole = {.row = NO_ID, .callee = NO_ID, .time = merged->whole};
    whole.verdict = merged_judge(merged, all, all, &comparison->experiment, WHOLE_SHARE);
    free(all);
    return whole;
}

static void add_bare_finding(struct comparison *comparison, const struct candidate *part)
{
    must(vec_push(&comparison->findings, (struct finding){*part, NO_ID, NO_ID}));
}

static double share_of(const struct comparison *comparison, const struct candidate *part)
{
    return percent_of(part->time.side[BEFORE].weight, comparison->merged.whole.side[BEFORE].weight) / 100;
}

/* The runs of each side that would bring `noise` down to `change`. */
static size_t runs_needed(const struct design *design, double noise, double change)
{
    double runs = (double)MIN(design->runs[BEFORE], design->runs[AFTER]);
    double excess = log1p(noise) / log1p(fmax(change, LEAST_GAIN));
    return 2 + (size_t)(runs * fmax(1, excess * excess));
}

/* Finds what the data can neither blame nor clear, and how many runs could. */
static void find_doubts(struct comparison *comparison, const struct candidate_list *all,
                        const struct candidate *whole)
{
    const struct experiment *experiment = &comparison->experiment;
    blame(comparison, all, true);
    /* What passes for the machine's drift may as well be the program. */
    if (!comparison->findings.count && whole->verdict.change > experiment->slowdown)
        add_bare_finding(comparison, whole);
    double blind = experiment->slowdown + BLIND_CHANGE;
    if (comparison->ruled_out > blind && !comparison->findings.count)
        comparison->runs_needed = runs_needed(&experiment->design, comparison->ruled_out, blind);
    vec_each (doubt, &comparison->findings) {
        const struct verdict *verdict = &doubt->part.verdict;
        size_t needed = runs_needed(&experiment->design, verdict->noise, verdict->change);
        comparison->runs_needed = MAX(comparison->runs_needed, needed);
    }
}

/* Whether even the top of its interval would not fail. */
static bool is_cleared(const struct comparison *comparison, const struct candidate *part)
{
    return part->verdict.high <= comparison->experiment.slowdown ||
           part->verdict.high * share_of(comparison, part) <= LEAST_GAIN;
}

/* More runs may yet find the function that makes the whole program, or its main function, slower. */
static bool is_named_clearly(const struct comparison *comparison)
{
    vec_each (finding, &comparison->findings)
        if (finding->part.row != NO_ID && finding->part.verdict.is_clear &&
            (!finding->part.with_callees || share_of(comparison, &finding->part) < MOST))
            return true;
    return false;
}

void comparison_run(struct comparison *comparison)
{
    vec_each (run, &comparison->runs)
        comparison->experiment.design.runs[run->side]++;
    struct merged *merged = &comparison->merged;
    merged_build(merged, &comparison->runs, &comparison->experiment.design);
    comparison->explained = zeroed(merged->paths.count, sizeof *comparison->explained);
    comparison->moved = zeroed(merged_row_count(merged), sizeof *comparison->moved);
    comparison->drift = estimate_drift(comparison);

    struct candidate_list all = candidates_list(merged, comparison->drift);
    struct candidate whole = judge_whole(comparison);
    comparison->ruled_out = whole.verdict.high;
    bool all_cleared = is_cleared(comparison, &whole);
    vec_each (part, &all) {
        candidate_judge(merged, part, comparison->explained, &comparison->experiment, comparison->drift);
        all_cleared &= is_cleared(comparison, part);
        comparison->moved[part->row] |= part->has_moved && !part->with_callees;
        if (share_of(comparison, part) >= LARGE_SHARE)
            comparison->ruled_out = fmax(comparison->ruled_out, part->verdict.high);
    }
    blame(comparison, &all, false);
    comparison->drift = estimate_drift(comparison);
    if (!comparison->findings.count && whole.verdict.slower) {
        add_bare_finding(comparison, &whole);
        comparison->drift = 1;
    }
    bool slower = comparison->findings.count;
    if (!slower)
        find_doubts(comparison, &all, &whole);
    comparison->outcome = slower                    ? OUTCOME_SLOWER
                          : comparison->runs_needed ? OUTCOME_UNDECIDED
                                                    : OUTCOME_PASSED;
    all_cleared &= comparison->experiment.design.runs[AFTER] >= LEAST_ROUNDS_TO_PASS;
    comparison->is_settled =
        slower ? is_named_clearly(comparison) : all_cleared && comparison->outcome == OUTCOME_PASSED;
    vec_free(&all);
}

void comparison_free(struct comparison *comparison)
{
    vec_each (run, &comparison->runs)
        free(run->row_of);
    vec_free(&comparison->runs);
    vec_free(&comparison->findings);
    merged_free(&comparison->merged);
    free(comparison->explained);
    free(comparison->moved);
}
