/* How hooks reach the engine. All of it is safe in a hook. */
#pragma once

#include "capture/event.h"

/* Long enough for a worker that the scheduler has passed over on a busy machine. */
#define POST_TIMEOUT (500 * MILLISECOND)

/* Reserves a slot for `event` and its payload, making room if it must. Returns NULL if that fails, and
 * the engine then catches up from /proc/self/maps. */
struct event *post_begin(const struct event *event);
void post_end(struct event *slot);

/* Gives up the slot of a hook that a signal has interrupted on this thread, and that will never go on. */
void post_abandon(void);

/* Both steps. */
void post(const struct event *event, const void *payload);

/* Posts, and waits until the event is handled, for at most `timeout`. With no worker, this thread does
 * the handling, on a stack of ours. */
bool post_and_wait(const struct event *event, const void *payload, uint64_t timeout);

/* Brackets a hook's system call with its events: meanwhile /proc/self/maps may contradict them. */
void post_change_begins(void);
void post_change_ends(void);

/* For the engine: a number that stays the same while no change begins, and is odd during one. */
uint64_t post_changes(void);

/* Says that the events do not tell the whole truth; asks and forgets whether that was said. */
void post_doubt(void);
bool post_take_doubt(void);

/* How long the host's threads have waited for the engine, in all. */
uint64_t post_waited(void);

void post_forked(void);
