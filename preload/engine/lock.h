/* Who is the engine just now. One thread at a time has the lock. */
#pragma once

#include "basics.h"

/* Returns false at the deadline. */
bool engine_lock(uint64_t deadline);
void engine_unlock(void);

/* Whether this thread has the lock, or is trying to get it. */
bool engine_lock_is_mine(void);

/* Runs `job`, for which the caller has the lock, with signals blocked and on a large stack of ours.
 * Returns false if there is no memory for the stack. */
bool engine_run_job(void (*job)(void));

/* Takes the lock and handles the waiting events that way, leaving no descriptor behind. */
bool engine_run_here(uint64_t deadline);

/* In a fork child: nobody has the lock. */
void engine_lock_forked(void);
