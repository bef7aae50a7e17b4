/* Slots of any size in one circular buffer. Positions only grow. */
#include "preload/engine/ring.h"

#include "os/sys.h"

#include <stdatomic.h>

struct slot {
    /* Its position in a form that stale payload will not have: one more while it is being filled. */
    _Atomic uint64_t seal;
    uint64_t position, size;
    struct event event;
};

static struct {
    _Atomic uint64_t head, tail;
    _Atomic uint32_t progress, waiters;
    bool handling; /* the slot at `tail` has been handed out */
} ring;

/* A slot that starts near the end runs on into the overhang, instead of wrapping. */
enum { BUFFER_SIZE = RING_SIZE + sizeof(struct slot) + RING_MAX_PAYLOAD };
static void *_Atomic buffer;

bool ring_open(void)
{
    return sys_map_once(&buffer, BUFFER_SIZE) != NULL;
}

static struct slot *slot_at(uint64_t position)
{
    return (struct slot *)((char *)buffer + position % RING_SIZE);
}

static uint64_t seal_for(uint64_t position)
{
    return position ^ UINT64_C(0xd1b54a32d192ed03);
}

/* NULL if the slot is not committed yet. */
static struct slot *committed_at(uint64_t position)
{
    /* Acquire: pairs with the store in ring_commit. */
    struct slot *slot = slot_at(position);
    return position < ring.head &&
                   atomic_load_explicit(&slot->seal, memory_order_acquire) == seal_for(position)
               ? slot
               : NULL;
}

struct event *ring_reserve(const struct event *event)
{
    if (event->size > RING_MAX_PAYLOAD)
        return NULL;
    uint64_t size = align_up(sizeof(struct slot) + event->size, sizeof(uint64_t)), head = ring.head;
    do {
        /* The load of `tail` pairs with the store in ring_pop: the engine is done with the bytes. */
        if (head + size > ring.tail + RING_SIZE)
            return NULL;
    } while (!atomic_compare_exchange_weak(&ring.head, &head, head + size));
    struct slot *slot = slot_at(head);
    slot->position = head;
    slot->size = size;
    slot->event = *event;
    atomic_store_explicit(&slot->seal, seal_for(head) + 1, memory_order_release);
    return &slot->event;
}

uint64_t ring_commit(struct event *event)
{
    struct slot *slot = (struct slot *)((char *)event - offsetof(struct slot, event));
    uint64_t ticket = slot->position + slot->size;
    atomic_store_explicit(&slot->seal, seal_for(slot->position), memory_order_release);
    return ticket;
}

uint64_t ring_ticket(void)
{
    return ring.head;
}

bool ring_wait(uint64_t ticket, uint64_t deadline)
{
    ring.waiters++;
    for (uint32_t progress = ring.progress;
         ring.tail < ticket && sys_wait(&ring.progress, progress, deadline);)
        progress = ring.progress;
    ring.waiters--;
    return ring.tail >= ticket;
}

size_t ring_used(void)
{
    uint64_t tail = ring.tail;
    return ring.head - tail;
}

const struct event *ring_first(void)
{
    const struct slot *slot = committed_at(ring.tail);
    ring.handling = slot != NULL;
    return slot ? &slot->event : NULL;
}

void ring_pop(void)
{
    ring.handling = false;
    ring.tail += slot_at(ring.tail)->size;
    ring.progress++;
    if (ring.waiters)
        sys_wake(&ring.progress);
}

enum threat ring_threat(struct range range)
{
    enum threat threat = THREAT_NONE;
    uint64_t position = ring.tail + (ring.handling ? slot_at(ring.tail)->size : 0);
    for (uint64_t head = ring.head; position < head; position += slot_at(position)->size) {
        /* Acquire: pairs with the stores in ring_reserve and ring_commit. Anything may lie behind a slot
         * that has no header yet. */
        const struct slot *slot = slot_at(position);
        if (atomic_load_explicit(&slot->seal, memory_order_acquire) - seal_for(position) > 1)
            return THREAT_TORN;
        enum event_kind kind = slot->event.kind;
        if (!range_overlaps(slot->event.range, range) || kind == EVENT_RESCUE || kind == EVENT_UNTRACK)
            continue;
        if (kind != EVENT_PROTECTED || slot->event.saved)
            return THREAT_LATER;
        threat = THREAT_TORN;
    }
    return threat;
}

void ring_forked(void)
{
    uint64_t position = ring.tail, head = ring.head;
    for (const struct slot *slot; (slot = committed_at(position));)
        position += slot->size;
    /* Positions are about to be used again, so the seals of the slots dropped must go. */
    for (uint64_t at = position; at < head; at += sizeof(uint64_t))
        slot_at(at)->seal = 0;
    ring.head = position;
    ring.waiters = 0;
}
