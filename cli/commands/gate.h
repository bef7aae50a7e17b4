/* What `diff` and `compare` share: options, the loaded recordings, the output and the exit status. */
#pragma once

#include "cli/commands/input.h"
#include "cli/diff/comparison.h"

struct gate {
    struct input input;
    double fail_above, drift; /* in percent; `fail_above` is negative unless it is given */
    const char *flame;
    unsigned limit;
    bool markdown, json, alternated;
    struct loaded_profiles VEC(struct profile) profiles[SIDES];
};

/* clang-format off */
#define GATE_DEFAULTS {.input.request.time = TIME_RUNNING, .fail_above = -1, .drift = 20, .limit = LIMIT_UNSET}
#define GATE_OPTIONS(gate) \
    {0, "fail-above", OPTION_PERCENT, &(gate).fail_above, "PERCENT", "exit with 1 if a function is slower by more, beyond noise"}, \
    {0, "drift", OPTION_PERCENT, &(gate).drift, "PERCENT", "how far the machine's speed may differ between runs (20)"}, \
    {0, "markdown", OPTION_SWITCH, &(gate).markdown, NULL, "print Markdown, for a CI job's summary"}, \
    {0, "json", OPTION_SWITCH, &(gate).json, NULL, "print JSON"}, \
    {0, "flame", OPTION_TEXT, &(gate).flame, "FILE", "also write a differential flame graph"}, \
    {'n', "limit", OPTION_COUNT, &(gate).limit, "ROWS", "0 for all (20, but all with --json)"}, \
    SELECTION_OPTIONS((gate).input)
/* clang-format on */

/* Exits with a message if the options do not go together. */
void gate_check(const struct gate *gate);

/* Exits with a message if the recording cannot be read, or has no samples. */
void gate_load(struct gate *gate, enum side side, const char *path);

/* The result is valid until the next gate_load. */
struct comparison gate_compare(const struct gate *gate, double false_alarms);

/* Prints the comparison, frees both, and returns the exit status. */
int gate_finish(struct gate *gate, struct comparison *comparison);
