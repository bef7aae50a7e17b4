/* How hooks reach the engine, in either home. All of it is safe in a hook. */
#pragma once

#include "capture/ring.h"

/* Long enough for an engine that the scheduler has passed over on a busy machine. */
#define POST_TIMEOUT (500 * MILLISECOND)

/* NULL until one of the next two has mapped it. It never moves. */
extern struct ring *_Atomic post_ring;
/* Maps a private ring unless there is one. Returns false if memory is short. */
bool post_open_ring(void);
/* Maps an empty one in place of any other: the memfd `fd`, or private memory for -1. Returns 0 or a negative
 * errno value. No other thread may be using the old one. */
int post_replace_ring(int fd);

/* A slot that is being filled. No signal arrives meanwhile: a handler that left by longjmp would stall the
 * ring. */
struct posting {
    struct event *slot;
    uint64_t mask;
};

/* Reserves a slot for `event` and its payload, making room if it must. If that fails the slot is NULL, and
 * the engine catches up from the mappings. */
struct posting post_begin(const struct event *event);
/* Returns the event's ticket. */
uint64_t post_end(struct posting posting);

/* Both steps. */
void post(const struct event *event, const void *payload);
/* Posts, and waits until the event is handled, for at most `timeout`. With no engine at work, this thread
 * does the handling, on a stack of ours. */
bool post_and_wait(const struct event *event, const void *payload, uint64_t timeout);

/* How long the host's threads have waited for the engine, in all. */
uint64_t post_waited(void);

void post_forked(void);
