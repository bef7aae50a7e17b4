/* All that a host's threads and its engine share: the queue of events, and a few flags. It holds no pointer,
 * so the engine may be in another process, and it then trusts none of it. Writers take no lock. A zeroed one
 * is empty. */
#pragma once

#include "capture/event.h"
#include "capture/telling.h"

#include <stdatomic.h>

enum { RING_SIZE = 512 << 10, RING_MAX_PAYLOAD = RING_SIZE / 4 + 4096, RING_FOUND_RANGES = 64 };

struct ring_slot {
    /* Its position in a form that stale payload will not have: one more while it is being filled. */
    _Atomic uint64_t seal;
    uint64_t position, size;
    struct event event;
};

struct ring {
    _Atomic uint64_t head, tail; /* they only grow */
    _Atomic uint32_t progress, waiters;
    uint64_t handling; /* the size of the slot at `tail`, once it has been handed out */

    _Atomic uint32_t wakes;
    _Atomic uint8_t asleep, drowsy, nudged;
    /* While any hold is in force the engine handles events, but starts no scan: the process may end at any
     * moment. */
    atomic_int holds;

    /* Hooks bracket a system call and its events with these: meanwhile the mappings may contradict the
     * events. */
    _Atomic uint64_t changes_begun, changes_ended;
    _Atomic uint8_t doubt; /* the events do not tell the whole truth */

    _Atomic enum telling telling;
    _Atomic uint32_t
        generators_seen; /* counts the callers of hooks that the runtimes' parts have looked at */

    /* The latest code memory that no hook saw, for the hooks to know. */
    _Atomic uint64_t found_count;
    struct range found[RING_FOUND_RANGES];

    /* The thread in the recorder that is the engine, if one is. The kernel marks it FUTEX_OWNER_DIED at its
     * end. */
    _Atomic uint32_t recorder;

    /* A slot that starts near the end runs on into the overhang, instead of wrapping. */
    _Alignas(struct ring_slot) uint8_t slots[RING_SIZE + sizeof(struct ring_slot) + RING_MAX_PAYLOAD];
};

/* When to scan next: at `latest`, or as soon as `earliest` if something is known to have happened. */
struct next_scan {
    uint64_t earliest, latest;
};

/* Copies `event` into a slot with room for its payload. Returns NULL if the ring is full. */
struct event *ring_reserve(struct ring *ring, const struct event *event);
/* Hands the slot to the engine. Returns a ticket for ring_wait, as `head` is one for all that is there. */
uint64_t ring_commit(struct event *slot);
/* Waits until the engine has handled all up to `ticket`. Returns false at the deadline. */
bool ring_wait(struct ring *ring, uint64_t ticket, uint64_t deadline);
size_t ring_used(const struct ring *ring);

/* Has the engine handle the waiting events now. */
void ring_wake(struct ring *ring);
/* Has it scan soon. */
void ring_nudge(struct ring *ring);

/* In a fork child that has its own copy: drops what threads that are gone had not finished. */
void ring_forked(struct ring *ring);

/* The rest is for the engine. Copies the oldest event if it lies before the ticket `end`. It stays until
 * ring_pop. */
bool ring_first(struct ring *ring, uint64_t end, struct event *event);
void ring_pop(struct ring *ring);

/* Sleeps until `next`, unless `ring->wakes` is no longer `wakes`. Returns false if the thread cannot sleep,
 * as under a filter that denies it. */
bool ring_sleep(struct ring *ring, uint32_t wakes, struct next_scan next);

/* What the waiting events, behind any that is being handled, mean for a reading of `range` now. */
enum threat {
    THREAT_NONE,
    THREAT_TORN,  /* it may be half-written */
    THREAT_LATER, /* it may belong to a later time than code that is still on its way */
};
enum threat ring_threat(struct ring *ring, struct range range);

/* A number that stays the same while no change begins, and is odd during one. */
uint64_t ring_changes(const struct ring *ring);

void ring_tell_found(struct ring *ring, struct range range);
