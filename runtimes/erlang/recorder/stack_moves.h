/* How Erlang's code moves its stack pointer on x86-64. */
#pragma once

#include "decoder.h"

/* The bytes between the stack pointer and the return address before the instruction at `offset` runs: what
 * the function pops on its way out. If no way out is found, 0. */
uint64_t erlang_frame_size(struct decoder *decoder, struct code function, size_t offset);

enum erlang_keeping { KEPT_UNKNOWN, KEPT_IN_RBP, KEPT_IN_PROCESS };

/* Where code that is on the C stack at `offset` has kept Erlang's stack pointer: where it takes it back from.
 */
enum erlang_keeping erlang_stack_kept(struct decoder *decoder, struct code function, size_t offset);
