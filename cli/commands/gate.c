/* From recordings to a verdict. */
#include "cli/commands/gate.h"

#include "cli/diff/summary.h"
#include "cli/formats/flame.h"
#include "cli/output.h"
#include "cli/terminal.h"

enum { TABLE_ROWS = 20, SLOWDOWN_PERCENT = 10 };

/* With fewer samples, a function that takes a quarter of the time must become 40% slower to be noticed. */
enum { ENOUGH_SAMPLES = 1000 };

void gate_check(const struct gate *gate)
{
    if (gate->markdown && gate->json)
        misuse("--markdown and --json exclude each other");
}

void gate_load(struct gate *gate, enum side side, const char *path)
{
    /* A profile points into itself, so it must never move. */
    struct loaded_profiles *profiles = &gate->profiles[side];
    must(vec_reserve(profiles, MOST_RUNS - profiles->count));
    struct profile *profile = &profiles->items[profiles->count++];
    gate->input.path = path;
    input_load(&gate->input, profile);
    if (!profile->samples.count)
        fail("there is nothing to compare");
}

struct comparison gate_compare(const struct gate *gate, double false_alarms)
{
    struct comparison comparison = {
        .experiment = {.design.alternated = gate->alternated,
                       .slowdown = (gate->fail_above < 0 ? SLOWDOWN_PERCENT : gate->fail_above) / 100,
                       .drift = gate->drift / 100,
                       .false_alarms = false_alarms}};
    for (enum side side = AFTER; side < SIDES; side++)
        vec_each (profile, &gate->profiles[side])
            must(vec_push(&comparison.runs, (struct side_run){profile, side, NULL}));
    comparison_run(&comparison);
    return comparison;
}

static void write_flame(const struct gate *gate, const struct comparison *comparison)
{
    struct tree tree = {.wanted_nodes = FLAME_FRAMES};
    vec_each (run, &comparison->runs) {
        struct profile_function *renamed = zeroed(profile_function_count(run->profile), sizeof *renamed);
        for (uint32_t id = 0; id < profile_function_count(run->profile); id++)
            renamed[id] = *merged_label(&comparison->merged, run->row_of[id]);
        tree_add(&tree, run->side, run->profile, &(struct shape){0}, renamed);
        free(renamed);
    }
    tree_finish(&tree);
    const size_t *runs = comparison->experiment.design.runs;
    vec_each (node, &tree.nodes) {
        for (int side = 0; side < SIDES; side++) {
            node->self[side].weight /= runs[side];
            node->total[side].weight /= runs[side];
        }
        node->inlined /= runs[AFTER];
    }
    char *sides = gate->alternated || runs[BEFORE] + runs[AFTER] > SIDES
                      ? format_text("%zu runs after, against %zu before", runs[AFTER], runs[BEFORE])
                      : format_text("%s, against %s", path_leaf(gate->profiles[AFTER].items->recording.path),
                                    path_leaf(gate->profiles[BEFORE].items->recording.path));
    char *title = clean_text(sides);
    FILE *out = output_create(gate->flame);
    flame_write(out, &(struct flame){&tree, title, .drift = comparison->drift});
    output_finish(out, gate->flame);
    free(title);
    free(sides);
    tree_free(&tree);
}

static void warn_of_weak_evidence(const struct comparison *comparison)
{
    bool mixed = false;
    vec_each (run, &comparison->runs)
        mixed |=
            strcmp(run->profile->recording.sampler, comparison->runs.items->profile->recording.sampler) != 0;
    if (mixed)
        say("the recordings were made by different samplers, which may count a function's time differently");
    const struct amount *whole = comparison->merged.whole.side;
    size_t samples = MIN(whole[BEFORE].samples, whole[AFTER].samples);
    if (samples < ENOUGH_SAMPLES && comparison->outcome != OUTCOME_SLOWER)
        say("with %zu samples only large changes stand out from noise: record for longer", samples);
}

static const char *first_culprit(const struct comparison *comparison)
{
    uint32_t row = comparison->findings.items[0].part.row;
    return row == NO_ID ? "the whole program" : merged_label(&comparison->merged, row)->name;
}

int gate_finish(struct gate *gate, struct comparison *comparison)
{
    enum summary_style style = gate->json ? SUMMARY_JSON : gate->markdown ? SUMMARY_MARKDOWN : SUMMARY_TEXT;
    summary_print(comparison, style, gate->limit != LIMIT_UNSET ? gate->limit : gate->json ? 0 : TABLE_ROWS);
    if (gate->flame)
        write_flame(gate, comparison);
    warn_of_weak_evidence(comparison);
    bool failed = gate->fail_above >= 0 && comparison->outcome == OUTCOME_SLOWER;
    if (failed)
        say("failed: a slowdown is above %g%%, in %s", gate->fail_above, first_culprit(comparison));
    comparison_free(comparison);
    for (int side = 0; side < SIDES; side++) {
        vec_each (profile, &gate->profiles[side])
            profile_close(profile);
        vec_free(&gate->profiles[side]);
    }
    vec_free(&gate->input.request.hints);
    return failed;
}
