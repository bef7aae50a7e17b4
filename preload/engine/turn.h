/* Who is the engine just now. One thread at a time has the turn. */
#pragma once

#include "basics.h"

/* Returns false at the deadline. */
bool turn_take(uint64_t deadline);
void turn_give(void);

/* Whether this thread has the turn, or is trying to get it. */
bool turn_is_mine(void);

/* Runs `job`, for which the caller has the turn, with signals blocked and on a large stack of ours.
 * Returns false if there is no memory for the stack. */
bool turn_run_job(void (*job)(void));

/* Takes the turn and handles the waiting events that way, leaving no descriptor behind. */
bool turn_run_here(uint64_t deadline);

/* In a fork child: nobody has the turn. */
void turn_forked(void);
