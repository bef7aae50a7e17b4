/* Reading the host's memory in ways that fail instead of faulting. */
#pragma once

#include "basics.h"

/* Copies up to the first page that cannot be read, and returns how many bytes that was. Safe on any
 * thread, in a hook too. It costs a system call: read in bulk. */
size_t peek(uint64_t address, void *out, size_t size);

static inline bool peek_all(uint64_t address, void *out, size_t size)
{
    return peek(address, out, size) == size;
}
