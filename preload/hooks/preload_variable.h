/* `jitspy record` puts the library into LD_PRELOAD. A process that has since changed its user or its root may
 * be unable to open it, and the loader would say so on the stderr of each program that it starts. */
#pragma once

#include "basics.h"

/* In the constructor: notes the path by which we were loaded. */
void preload_variable_learn(void);

/* Calls `execute` with `environment`, or with a copy that lacks the library if that is out of reach. It takes
 * nothing but stack, so it is safe in the child of vfork. */
int preload_variable_around(char *const environment[],
                            int (*execute)(char *const environment[], void *context), void *context);
