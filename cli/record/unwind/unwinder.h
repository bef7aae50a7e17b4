/* The code in one process, and the walk up a stack through it. */
#pragma once

#include "cli/record/unwind/jit_code.h"
#include "cli/record/unwind/native_code.h"
#include "rangemap.h"

/* A zeroed one is empty. */
struct unwinder {
    struct rangemap mappings; /* executable ones, to the number of a file and its position */
    struct jit_code *jit;     /* may be NULL */
};

enum map_change {
    MAPPING_SAME,
    MAPPING_ADDED,
    MAPPING_REPLACED, /* another file was there */
};

enum map_change unwinder_map(struct unwinder *unwinder, const struct message_mapping *mapping);

/* Gives `child`, which is empty, the mappings of `parent`. */
void unwinder_inherit(struct unwinder *child, const struct unwinder *parent);
void unwinder_free(struct unwinder *unwinder);

/* Sets `out` to the program counter and then the return addresses, and returns how many there are. The walk
 * ends rather than guess: each address is in known code. */
size_t unwinder_walk(struct unwinder *unwinder, struct frame frame, struct code stack, uint64_t *out,
                     size_t room);
