/* The queue from the host's threads to the engine. Producers take no lock, so one may interrupt another. */
#pragma once

#include "preload/engine/event.h"

enum { RING_SIZE = 512 << 10, RING_MAX_PAYLOAD = RING_SIZE / 4 + 4096 };

/* Comes before all else. Returns false if memory is short. */
bool ring_open(void);

/* Copies `event` into a slot with room for its payload. Returns NULL if the ring is full. */
struct event *ring_reserve(const struct event *event);

/* Hands the slot to the engine. Returns a ticket for ring_wait. */
uint64_t ring_commit(struct event *slot);

/* A ticket for all that is in the ring now. */
uint64_t ring_ticket(void);

/* Waits until the engine has handled all up to `ticket`. Returns false at the deadline. */
bool ring_wait(uint64_t ticket, uint64_t deadline);

size_t ring_used(void);

/* The rest is for the engine. The oldest event, or NULL; it stays until ring_pop. */
const struct event *ring_first(void);
void ring_pop(void);

/* What the waiting events, behind any that is being handled, mean for a reading of `range` now. */
enum threat {
    THREAT_NONE,
    THREAT_TORN,  /* it may be half-written */
    THREAT_LATER, /* it may belong to a later time than code that is still on its way */
};
enum threat ring_threat(struct range range);

/* In a fork child: drops what threads that are gone had not finished. */
void ring_forked(void);
