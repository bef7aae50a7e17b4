/* A walk up a sampled stack, at one frame. A copy of it can try out a step. */
#pragma once

#include "cli/record/unwind/process.h"

struct stack_walk {
    struct machine_frame frame; /* first, since the services get its address */
    struct unwound_stack *stack;
    bool has_emitted, ran_off_copy; /* in this frame */
    struct machine_frame place;     /* of the caller, once it is located */
};

/* Sets `place` for the caller that `step` has put into the frame. */
enum code_evidence stack_walk_locate_caller(struct stack_walk *walk, enum frame_step step);

/* The same, if the step has found a caller. Returns whether that lies up the stack, and in code. */
bool stack_walk_believes(struct stack_walk *walk, enum frame_step step, enum code_evidence needed);

/* Moves on to the caller, which is located. */
void stack_walk_advance(struct stack_walk *walk, enum frame_step step);

static inline void stack_walk_undo_step(struct stack_walk *walk)
{
    memcpy(walk->frame.caller, walk->frame.registers, sizeof walk->frame.caller);
}

static inline uint64_t stack_walk_frame_size(const struct stack_walk *walk)
{
    return walk->frame.caller[REGISTER_SP] - walk->frame.registers[REGISTER_SP];
}
