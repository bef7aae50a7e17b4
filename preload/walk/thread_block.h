/* Where a thread has the thread-local variables of a loaded object. Safe in a signal handler, unlike glibc's
 * __tls_get_addr, which may allocate. */
#pragma once

#include "os/target.h"

/* The start of the calling thread's block for the loader's TLS module number `module`, or 0 if it has none.
 */
uint64_t thread_block(struct target *self, size_t module);
