/* The thread that is the engine while the host runs. */
#pragma once

#include "basics.h"

/* Starts it, unless it runs. This calls the host's calloc. Returns false if there is none afterwards. */
bool worker_start(void);

/* Ends it, and waits until the kernel no longer counts it. Returns whether it had been running. */
bool worker_stop(void);

/* The rest is safe in a hook. */
bool worker_is_running(void);

/* Says that the main thread is ending, so that libc may run the exit handlers on ours. */
void worker_main_ends(void);

void worker_forked(void);
