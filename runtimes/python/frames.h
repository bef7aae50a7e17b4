/* CPython's chain of frames. */
#pragma once

#include "runtimes/python/objects.h"

/* All but `code_type` are offsets. */
struct python_frames {
    uint64_t code_type;
    uint32_t current; /* in a thread state */
    /* Each entry into the interpreter has a record on the C stack. If the thread state leads to the innermost
     * one, this is where a record has its frame, and the link to the next record follows. Otherwise -1. */
    int32_t record_frame;
    uint32_t code, position;
    int32_t previous;      /* -1 if the stack that this was learned from had a single frame */
    bool has_entry_frames; /* records are frames in the chain */
};

struct python_code {
    uint64_t address, name, file, lines;
    uint32_t first_line;
    struct range bytecode;
};

/* Finds the offsets at which `state` leads to a chain of frames, each with a code object and a position in
 * that, and learns `objects->string` from them. */
bool python_learn_frames(struct walk *walk, const struct python_exports *exports, uint64_t state,
                         struct python_objects *objects, struct python_frames *frames);

/* The innermost frame, or 0. Sets `record` to the innermost record, or 0. */
uint64_t python_current_frame(struct walk *walk, const struct python_frames *frames, uint64_t state,
                              uint64_t *record);

/* The address of the frame's code object, or of whatever stands in its place. */
static inline uint64_t python_code_of(struct walk *walk, const struct python_frames *frames, uint64_t frame)
{
    const uint64_t reference_tags = 3;
    return walk_word(walk, frame + frames->code) & ~reference_tags;
}

/* Returns false if `address` holds no code object. */
bool python_read_code(struct walk *walk, const struct python_objects *objects,
                      const struct python_frames *frames, uint64_t address, struct python_code *code);

/* The offset in bytes of the frame's instruction, or -1 if that is not in its code. */
int64_t python_position(struct walk *walk, const struct python_objects *objects,
                        const struct python_frames *frames, uint64_t frame, const struct python_code *code);
