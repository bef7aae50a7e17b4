/* What the bytes of one function say: its fingerprint, its name and its CFI (call frame information). */
#pragma once

#include "decoder.h"
#include "vec.h"

/* A function's instructions: one or more stretches, the one with its entry first. */
struct body {
    const struct code *parts;
    size_t count;
};

/* How the scanner may ask about the process around a function. Any member may be NULL. */
struct surroundings {
    void *context;
    /* Copies memory; returns how many bytes it could. Without it, names hold no strings. */
    size_t (*read)(void *context, uint64_t address, void *out, size_t size);
    /* The native function that starts at `address`, or NULL. Valid until the next call. */
    const char *(*symbol)(void *context, uint64_t address);
    /* Whether `address` lies in a loaded object's file mappings. It is cheap: ask before the others. */
    bool (*is_native)(void *context, uint64_t address);
};

/* 40 bits that depend on the bytes alone, less what differs from run to run. */
uint64_t function_fingerprint(struct decoder *decoder, struct body body);

/* Sets `fingerprint` and appends the name, such as "jit_3fa9c1d2e0 [loop fp calls:sin]", to `out`.
 * `origin` is the library that made the code, or NULL to leave it out. Returns 0 or -ENOMEM. */
int function_describe(struct decoder *decoder, struct body body, const struct surroundings *around,
                      const char *origin, uint64_t *fingerprint, struct bytes *out);

enum frame_kind {
    FRAME_UNKNOWN, /* the CFI is uncertain: write none */
    FRAME_POINTER, /* the frame pointer chain holds, outside the prologue and the epilogue */
    FRAME_RULES,   /* only CFI unwinds it */
};

/* Whether `entry` starts by linking a frame into the chain of frame pointers. It takes constant time. */
bool function_opens_frame(struct decoder *decoder, struct code entry);

/* Whether `entry` starts by copying the link of a frame that is already there, as an on-stack replacement
 * does. Its frame pointer then has no return address behind it. It takes constant time. */
bool function_takes_over_frame(struct decoder *decoder, struct code entry);

/* Whether function_unwind would return FRAME_POINTER. Quicker, if the function cannot have one. */
bool function_has_frame_pointer(struct decoder *decoder, struct body body);

/* Appends to `cfi` the DWARF call frame operations for `body.parts[part]`, which start from the
 * instruction set's state at a function's entry. Returns an enum frame_kind, or -ENOMEM. */
int function_unwind(struct decoder *decoder, struct body body, size_t part, struct bytes *cfi);
