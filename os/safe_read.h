/* Reading the host's memory in ways that fail instead of faulting. */
#pragma once

#include "basics.h"

/* Copies up to the first page that cannot be read, and returns how many bytes that was. Safe on any
 * thread, in a hook too. It costs a system call: read in bulk. */
size_t safe_read(uint64_t address, void *out, size_t size);

static inline bool safe_read_all(uint64_t address, void *out, size_t size)
{
    return safe_read(address, out, size) == size;
}

/* Whether this thread could read at `address` just now, by a call that every program makes. Returns 0,
 * -EFAULT, or another negative errno value if it cannot tell. */
int safe_read_probe(uint64_t address);

/* Prepares the slower way, for when process_vm_readv is not allowed. For the engine, before each scan.
 * Returns 0, or why there is no way to read. */
int safe_read_prepare(void);

/* Whether no way of reading works just now. */
bool safe_read_is_blind(void);

/* In a fork child whose heap is lost. */
void safe_read_abandon(void);
