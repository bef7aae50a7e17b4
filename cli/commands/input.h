/* The options that all reading commands share, and the profile that they ask for. */
#pragma once

#include "cli/profile/profile.h"

struct input {
    const char *path; /* NULL for the default */
    struct profile_request request;
};

/* What --limit holds until it is given. */
#define LIMIT_UNSET UINT32_MAX

/* Rows for an option table. */
/* clang-format off */
#define HINTS_OPTION(input) \
    {0, "hints", OPTION_TEXTS, &(input).request.hints, "FILE", "name code from a hint file; may be repeated"}
#define SELECTION_OPTIONS(input) \
    HINTS_OPTION(input), \
    {0, "from", OPTION_DURATION, &(input).request.from, "TIME", "leave out samples before this time, as 2 or 500ms"}, \
    {0, "to", OPTION_DURATION, &(input).request.to, "TIME", "leave out samples from this time on"}, \
    {0, "process", OPTION_TEXT, &(input).request.process, "NAME|PID", "take only this process's samples"}, \
    {0, "thread", OPTION_TEXT, &(input).request.thread, "NAME|TID", "take only this thread's samples"}, \
    {0, "time", OPTION_CHOICE, &(input).request.time, "both|running|waiting", "which time to show, after 'record --wall'"}, \
    {0, "frames", OPTION_CHOICE, &(input).request.frames, "program|all", "whether to show a runtime's plumbing (program)"}
#define RECURSION_OPTION(input) \
    {0, "fold-recursion", OPTION_SWITCH, &(input).request.folds_recursion, NULL, "show one round of calls that repeat"}
#define RECORDING_OPTION(input) \
    {'i', "input", OPTION_TEXT, &(input).path, "RECORDING", "the recording to read (" RECORDING_DEFAULT ")"}
#define INPUT_OPTIONS(input) RECORDING_OPTION(input), SELECTION_OPTIONS(input)
/* clang-format on */

/* Builds the profile, or exits with a message. Says so if it has no samples. */
void input_load(const struct input *input, struct profile *profile);

/* Frees both. */
void input_close(struct input *input, struct profile *profile);
