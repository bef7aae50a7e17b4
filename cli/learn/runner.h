/* Runs a calibration program under the library, until its functions are compiled. */
#pragma once

#include "cli/learn/trial.h"

struct runner_setup {
    char *const *argv; /* {} in a word stands for the program, which otherwise comes last */
    const char *library;
    uint64_t timeout;
};

/* Fills in `trial`, which has its calibration. Leaves no process and no file behind. Exits with a message if
 * it gets no generated code. */
void runner_run(const struct runner_setup *setup, struct trial *trial);
