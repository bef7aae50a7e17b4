/* Steps that are not taken on trust, and the test of a caller by the frames above it. Each leaves the caller
 * located. */
#pragma once

#include "cli/record/unwind/stack_walk.h"

/* Steps from generated code by its rule, or else by one of its ways out. Returns STEP_RESUMED for code that
 * runs in a native function's frame, and STEP_PASS if nothing holds. */
enum frame_step step_by_code(struct stack_walk *walk);

/* Steps by the frame pointer. Returns whether that leads up the stack, and to known code. */
bool step_by_record(struct stack_walk *walk);

/* What the code pops before it jumps on lies below its return address. */
uint64_t lowest_return_slot(struct stack_walk *walk);

/* The frames that need a search in `make bench-whole_stacks` have less than a tenth of this. */
enum { LARGEST_SEARCHED_FRAME = 4096 };

enum verdict { VERDICT_REFUTED, VERDICT_UNPROVEN, VERDICT_BORNE_OUT };

/* Unwinds on from the caller that `step` has found. Each return address must follow a call that can have led
 * to the frame below it. */
enum verdict step_verdict(const struct stack_walk *walk, enum frame_step step);
