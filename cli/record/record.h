/* One recording, of a command or of a process that runs already. */
#pragma once

#include "cli/record/window/windows.h"

#include <limits.h>

enum { FREQUENCY_UNSET = UINT_MAX, DEFAULT_MAX_MIB = 1024 };

struct record_request {
    const char *output;
    unsigned frequency, max_mib;
    int sampler; /* enum sampler */
    struct texts hints;
    uint64_t delay, duration; /* the second may be NEVER */
    bool with_source, with_waits, quiet;
    unsigned pid; /* to attach to, or 0 to run `argv` */
    char **argv;
    struct window_options windows;
};

struct record_request record_defaults(void);

/* The rows that `record` and `top` share. */
/* clang-format off */
#define SAMPLING_OPTIONS(request) \
    {'p', "pid", OPTION_COUNT, &(request).pid, "PID", "attach to this running process and its children"}, \
    {0, "wall", OPTION_SWITCH, &(request).with_waits, NULL, "also sample threads that wait"}, \
    {'F', "frequency", OPTION_COUNT, &(request).frequency, "HZ", "samples a second of CPU time (249; less with -p)"}, \
    {0, "sampler", OPTION_CHOICE, &(request).sampler, "auto|perf|builtin", "auto is perf where the kernel allows it"}, \
    {0, "hints", OPTION_TEXTS, &(request).hints, "FILE", "name generated code from this hint file"}
/* clang-format on */

/* Exits with a message if the options do not go together. */
void record_check(const struct record_request *request);

/* Returns the exit status. No other thread may run yet, unless it blocks all signals. */
int record_run(const struct record_request *request);
