/* jitspy diff: what changed between two recordings, and whether a CI job should fail for it. */
#include "cli/commands/input.h"
#include "cli/diff/summary.h"
#include "cli/formats/flame.h"
#include "cli/output.h"
#include "cli/terminal.h"

enum { TABLE_ROWS = 20, SLOWDOWN_PERCENT = 10, DRIFT_PERCENT = 20 };

/* With fewer samples, a function that takes a quarter of the time must become 40% slower to be noticed. */
enum { ENOUGH_SAMPLES = 1000 };

static void write_flame(const struct comparison *comparison, const char *path)
{
    struct tree tree = {0};
    for (int side = 0; side < SIDES; side++) {
        const struct profile *profile = comparison->profiles[side];
        struct profile_function *renamed = zeroed(profile_function_count(profile), sizeof *renamed);
        for (uint32_t id = 0; id < profile_function_count(profile); id++)
            renamed[id] = comparison->labels.items[comparison->row_of[side][id]];
        tree_add(&tree, side, profile, &(struct shape){0}, renamed);
        free(renamed);
    }
    tree_finish(&tree);
    char *paths = format_text("%s, against %s", path_leaf(comparison->profiles[AFTER]->recording.path),
                              path_leaf(comparison->profiles[BEFORE]->recording.path));
    char *title = clean_text(paths);
    FILE *out = output_create(path);
    flame_write(out, &(struct flame){&tree, title, comparison->drift});
    output_finish(out, path);
    free(title);
    free(paths);
    tree_free(&tree);
}

static void warn_of_weak_evidence(const struct profile profiles[SIDES])
{
    if (strcmp(profiles[BEFORE].recording.sampler, profiles[AFTER].recording.sampler) != 0)
        say("the recordings were made by different samplers, which may count a function's time differently");
    size_t samples = MIN(profiles[BEFORE].samples.count, profiles[AFTER].samples.count);
    if (samples < ENOUGH_SAMPLES)
        say("with %zu samples only large changes stand out from noise: record for longer", samples);
}

static int run(int argc, char **argv)
{
    struct input input = {0};
    struct texts paths = {0};
    const char *flame = NULL;
    double fail_above = -1, drift = DRIFT_PERCENT;
    unsigned limit = LIMIT_UNSET;
    bool markdown = false, json = false;
    const struct option_row options[] = {
        {0, "fail-above", OPTION_PERCENT, &fail_above, "PERCENT",
         "exit with 1 if a function is slower by more, beyond noise"},
        {0, "drift", OPTION_PERCENT, &drift, "PERCENT",
         "how far the machine's speed may differ between runs (20)"},
        {0, "markdown", OPTION_SWITCH, &markdown, NULL, "print Markdown, for a CI job's summary"},
        {0, "json", OPTION_SWITCH, &json, NULL, "print JSON"},
        {0, "flame", OPTION_TEXT, &flame, "FILE", "also write a differential flame graph"},
        {'n', "limit", OPTION_COUNT, &limit, "ROWS", "0 for all (20, but all with --json)"},
        {'i', "input", OPTION_TEXTS, &paths, "RECORDING", "another way to name BEFORE, and then AFTER"},
        SELECTION_OPTIONS(input),
        {0},
    };
    for (int i = options_parse(&diff_command, options, argc, argv); i < argc; i++)
        must(vec_push(&paths, argv[i]));
    if (paths.count != 2)
        misuse("name two recordings: the one from before the change, and the one from after it");
    if (markdown && json)
        misuse("--markdown and --json exclude each other");

    struct profile profiles[SIDES];
    for (int i = 0; i < SIDES; i++) {
        struct profile *profile = &profiles[i ? AFTER : BEFORE];
        input.path = paths.items[i];
        input_load(&input, profile);
        if (!profile->samples.count)
            fail("there is nothing to compare");
    }
    struct comparison comparison = {
        .profiles = {&profiles[0], &profiles[1]},
        .limits = {(fail_above < 0 ? SLOWDOWN_PERCENT : fail_above) / 100, drift / 100}};
    comparison_run(&comparison);
    summary_print(&comparison,
                  json       ? SUMMARY_JSON
                  : markdown ? SUMMARY_MARKDOWN
                             : SUMMARY_TEXT,
                  limit != LIMIT_UNSET ? limit
                  : json               ? 0
                                       : TABLE_ROWS);
    if (flame)
        write_flame(&comparison, flame);
    warn_of_weak_evidence(profiles);
    bool failed = fail_above >= 0 && comparison.findings.count;
    if (failed)
        say("failed: a slowdown is above %g%%", fail_above);
    comparison_free(&comparison);
    profile_close(&profiles[BEFORE]);
    input_close(&input, &profiles[AFTER]);
    vec_free(&paths);
    return failed;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Compare the CPU time of two recordings, function by function",
    .operands = "BEFORE AFTER",
    .details =
        "Both should be of the same work. A change that all functions share is put down to the machine,\n"
        "up to --drift. In the flame graph, widths are AFTER's, red is slower and blue is faster.\n",
    .examples =
        "  jitspy diff main.data branch.data --flame diff.svg\n"
        "  jitspy diff main.data branch.data --fail-above 10 --markdown >> \"$GITHUB_STEP_SUMMARY\"\n",
    .run = run,
};
