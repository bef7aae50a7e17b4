/* Puts an interpreter's frames into a native stack, where that enters the interpreter. */
#pragma once

#include "runtimes/frames.h"
#include "runtimes/walk.h"

/* What the splicer asks about a native frame. */
enum native_kind {
    NATIVE_NAMED,
    NATIVE_UNNAMED,   /* in a file that has no symbol for it */
    NATIVE_LIBC,      /* or the loader, or our own library */
    NATIVE_GENERATED, /* in no file */
};

/* One walk, with the recording's numbers in place of the functions' ids. */
struct walked_stack {
    const struct walk_runtime *runtime;
    const char *tier;
    struct walk_frame *frames; /* innermost first */
    size_t depth;              /* above 0 */
    bool is_cut;
    enum native_kind (*kind_of)(void *context, uint64_t address);
    void *context;
};

/* Also marks the runtime's plumbing among the native frames. */
void splice_frames(const struct walked_stack *walked, struct unwound_stack *stack);
