/* The variables that have .NET write a jitdump and note what it inlines. The runtime copies the environment
 * as it starts, and both it and the program read that copy. So they enter the real one just before, leave it
 * right after, and are erased from the copy once the runtime has read them. */
#pragma once

#include "basics.h"

/* For the library or program that holds the runtime, which is loaded at `bias`. */
bool switches_add(uint64_t bias, bool with_inlining);

/* Both do nothing the second time. The first is safe in a hook; the other takes the loader's lock. */
void switches_leave_environment(void);
void switches_erase_copies(void);
