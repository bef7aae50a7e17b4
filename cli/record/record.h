/* One recording, of a command or of a process that runs already. */
#pragma once

#include "cli/options.h"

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
};

/* Returns the exit status. No other thread may run yet, unless it blocks all signals. */
int record_run(const struct record_request *request);
