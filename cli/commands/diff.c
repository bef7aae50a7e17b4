/* jitspy diff: what changed between recordings, and whether a CI job should fail for it. */
#include "cli/commands/gate.h"
#include "cli/files.h"
#include "cli/terminal.h"

/* A recording that counted twice would make the noise look smaller. */
static void check_side(const struct texts *paths)
{
    if (paths->count > MOST_RUNS)
        misuse("a side takes at most %d recordings", MOST_RUNS);
    for (size_t i = 0; i < paths->count; i++)
        for (size_t j = 0; j < i; j++)
            if (path_is_within(paths->items[i], paths->items[j]) &&
                path_is_within(paths->items[j], paths->items[i]))
                misuse("%s is named twice for one side", paths->items[i]);
}

static int run(int argc, char **argv)
{
    struct gate gate = GATE_DEFAULTS;
    struct texts operands = {0}, paths[SIDES] = {0};
    const struct option_row options[] = {
        {0, "before", OPTION_TEXTS, &paths[BEFORE], "RECORDING",
         "one from before the change; may be repeated"},
        {0, "after", OPTION_TEXTS, &paths[AFTER], "RECORDING", "one from after it; may be repeated"},
        {'i', "input", OPTION_TEXTS, &operands, "RECORDING", "another way to name BEFORE, and then AFTER"},
        GATE_OPTIONS(gate),
        {0},
    };
    for (int i = options_parse(&diff_command, options, argc, argv); i < argc; i++)
        must(vec_push(&operands, argv[i]));
    if (operands.count == SIDES) {
        must(vec_push(&paths[BEFORE], operands.items[0]));
        must(vec_push(&paths[AFTER], operands.items[1]));
    } else if (operands.count || !paths[BEFORE].count || !paths[AFTER].count) {
        misuse("name two recordings: the one from before the change, and the one from after it");
    }
    check_side(&paths[BEFORE]);
    check_side(&paths[AFTER]);
    gate_check(&gate);
    vec_each (path, &paths[BEFORE])
        gate_load(&gate, BEFORE, *path);
    vec_each (path, &paths[AFTER])
        gate_load(&gate, AFTER, *path);
    vec_free(&operands);
    vec_free(&paths[BEFORE]);
    vec_free(&paths[AFTER]);
    struct comparison comparison = gate_compare(&gate, DIFF_FALSE_ALARMS);
    return gate_finish(&gate, &comparison);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Compare the CPU time of recordings, function by function",
    .operands = "BEFORE AFTER",
    .details =
        "Both should be of the same work. A change that all functions share is put down to the machine,\n"
        "up to --drift. In the flame graph, widths are AFTER's, red is slower and blue is faster.\n",
    .examples =
        "  jitspy diff main.data branch.data --flame diff.svg\n"
        "  jitspy diff --before a1.data --before a2.data --after b1.data --after b2.data\n"
        "  jitspy diff main.data branch.data --fail-above 10 --markdown >> \"$GITHUB_STEP_SUMMARY\"\n",
    .run = run,
};
