/* The walk up a sampled stack. */
#pragma once

#include "cli/record/unwind/process.h"

/* Samples of one process come in order of time. Each caller is in known code, or a runtime vouches for it.
 * One that only a search of the stack has found is marked as a guess. */
void unwind_sample(struct recorded_process *process, const struct thread_sample *sample,
                   struct unwound_stack *stack);
