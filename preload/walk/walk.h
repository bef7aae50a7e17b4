/* Finds the interpreters in this process, and runs their walkers in the sample handler. */
#pragma once

#include "sample_ring.h"

/* In the sample handler: writes this thread's source frames to `out`, which is aligned to 8, and returns
 * their size, a multiple of 8 or 0. Names are sent only now and then, so all that it writes must reach the
 * splicer. Sets `other` if a walker asks for that stack. It needs 24 KiB of stack. */
size_t walk_sample(int tid, const uint64_t *registers, uint64_t stack_top, void *out, size_t room,
                   struct other_stack *other);

/* Looks for an interpreter among the objects that were loaded since the last call, if the host is recorded.
 */
void walk_recognise(void);

/* The host is about to load a library. We get no word when that is done, so later hooks call walk_catch_up.
 */
void walk_expect_library(void);
void walk_catch_up(void);

void walk_forked(void);
