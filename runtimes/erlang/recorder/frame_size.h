/* The size of an Erlang function's frame on x86-64. */
#pragma once

#include "decoder.h"

/* The bytes between the stack pointer and the return address before the instruction at `offset` runs: what
 * the function pops on its way out. If no way out is found, 0. */
uint64_t erlang_frame_size(struct decoder *decoder, struct code function, size_t offset);
