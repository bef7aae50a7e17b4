/* What a walk leaves in a sample, for the splicer. Each runtime in the process adds one report: a header, the
 * descriptions of new functions, and the frames. */
#pragma once

#include "runtimes/walk.h"

struct walk_report {
    uint32_t size, depth; /* the frames come last, the outermost first */
    /* Functions are described anew in each generation, so the recorder can forget those of older ones. */
    uint32_t generation;
    uint16_t result, is_collecting;
    struct walk_runtime runtime;
};

struct walk_description {
    uint64_t function;
    uint32_t first_line;
    uint32_t size; /* of all this, a multiple of 8 */
    char texts[];  /* the name and the file, each with a NUL */
};

/* Which functions were described to the recorder by which thread. Threads share it; it starts zeroed. */
struct walk_names {
    _Atomic uint32_t walks;
    _Atomic uint64_t described[8192];
};

/* For a fork child: starts a new generation. */
void walk_names_forget(struct walk_names *names);

/* Runs `walker` and writes its report to `out`, which is aligned to 8. Returns the size, or 0 if there is
 * nothing to report. `walk` has its public fields, `racing_target` and `names` set. */
size_t walk_run(struct walk *walk, enum walk_result (*walker)(struct walk *),
                const struct walk_runtime *runtime, void *out, size_t room);
