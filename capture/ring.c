/* Slots of any size in one circular buffer, and the futexes on which its two sides sleep. */
#include "capture/ring.h"

#include "os/sys.h"

static struct ring_slot *slot_at(struct ring *ring, uint64_t position)
{
    return (struct ring_slot *)(ring->slots + align_down(position % RING_SIZE, sizeof position));
}

static uint64_t seal_for(uint64_t position)
{
    return position ^ UINT64_C(0xd1b54a32d192ed03);
}

static uint64_t size_of(const struct ring_slot *slot)
{
    return MIN(MAX(slot->size, sizeof *slot), sizeof *slot + RING_MAX_PAYLOAD);
}

/* NULL if the slot is not committed yet. */
static struct ring_slot *committed_at(struct ring *ring, uint64_t position)
{
    struct ring_slot *slot = slot_at(ring, position);
    /* Acquire: pairs with the store in ring_commit. */
    bool committed = position < ring->head &&
                     atomic_load_explicit(&slot->seal, memory_order_acquire) == seal_for(position);
    return committed ? slot : NULL;
}

struct event *ring_reserve(struct ring *ring, const struct event *event)
{
    if (event->size > RING_MAX_PAYLOAD)
        return NULL;
    uint64_t size = align_up(sizeof(struct ring_slot) + event->size, sizeof(uint64_t)), head = ring->head;
    do {
        /* The load of `tail` pairs with the store in ring_pop: the engine is done with the bytes. */
        if (head + size > ring->tail + RING_SIZE)
            return NULL;
    } while (!atomic_compare_exchange_weak(&ring->head, &head, head + size));

    struct ring_slot *slot = slot_at(ring, head);
    slot->position = head;
    slot->size = size;
    slot->event = *event;
    atomic_store_explicit(&slot->seal, seal_for(head) + 1, memory_order_release);
    return &slot->event;
}

uint64_t ring_commit(struct event *event)
{
    struct ring_slot *slot = (struct ring_slot *)((char *)event - offsetof(struct ring_slot, event));
    uint64_t ticket = slot->position + slot->size;
    atomic_store_explicit(&slot->seal, seal_for(slot->position), memory_order_release);
    return ticket;
}

bool ring_wait(struct ring *ring, uint64_t ticket, uint64_t deadline)
{
    ring->waiters++;
    for (uint32_t progress = ring->progress;
         ring->tail < ticket && sys_wait_shared(&ring->progress, progress, deadline);)
        progress = ring->progress;
    ring->waiters--;
    return ring->tail >= ticket;
}

size_t ring_used(const struct ring *ring)
{
    uint64_t tail = ring->tail;
    return ring->head - tail;
}

void ring_wake(struct ring *ring)
{
    ring->wakes++;
    if (atomic_exchange(&ring->asleep, false))
        sys_wake_shared(&ring->wakes);
}

void ring_nudge(struct ring *ring)
{
    ring->nudged = true;
    if (atomic_exchange(&ring->drowsy, false))
        ring_wake(ring);
}

bool ring_sleep(struct ring *ring, uint32_t wakes, struct next_scan next)
{
    ring->drowsy = next.earliest < next.latest;
    ring->asleep = true;
    uint64_t deadline = ring->nudged ? next.earliest : next.latest;
    bool slept = sys_wait_shared(&ring->wakes, wakes, deadline) || sys_now() >= deadline;
    ring->asleep = ring->drowsy = false;
    return slept;
}

bool ring_first(struct ring *ring, uint64_t end, struct event *event)
{
    uint64_t tail = ring->tail;
    const struct ring_slot *slot = tail < end ? committed_at(ring, tail) : NULL;
    if (!slot)
        return false;
    uint64_t size = ring->handling = size_of(slot);
    *event = slot->event;
    event->size = MIN(event->size, size - sizeof *slot);
    event->range.end = MAX(event->range.start, event->range.end);
    event->payload = event_payload(&slot->event);
    return true;
}

void ring_pop(struct ring *ring)
{
    uint64_t size = ring->handling;
    ring->handling = 0;
    ring->tail += size;
    ring->progress++;
    if (ring->waiters)
        sys_wake_shared(&ring->progress);
}

enum threat ring_threat(struct ring *ring, struct range range)
{
    enum threat threat = THREAT_NONE;
    uint64_t position = ring->tail + ring->handling, head = MIN(ring->head, position + RING_SIZE);
    for (; position < head; position += size_of(slot_at(ring, position))) {
        /* Acquire: pairs with the stores in ring_reserve and ring_commit. Anything may lie behind a slot
         * that has no header yet. */
        const struct ring_slot *slot = slot_at(ring, position);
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

uint64_t ring_changes(const struct ring *ring)
{
    uint64_t ended = ring->changes_ended, begun = ring->changes_begun;
    return 2 * begun + (begun != ended);
}

void ring_tell_found(struct ring *ring, struct range range)
{
    ring->found[ring->found_count % RING_FOUND_RANGES] = range;
    ring->found_count++; /* pairs with the load in code_pages_catch_up */
}

void ring_forked(struct ring *ring)
{
    uint64_t position = ring->tail, head = ring->head;
    for (const struct ring_slot *slot; (slot = committed_at(ring, position));)
        position += slot->size;
    /* Positions are about to be used again, so the seals of the slots dropped must go. */
    for (uint64_t at = position; at < head; at += sizeof(uint64_t))
        slot_at(ring, at)->seal = 0;
    ring->head = position;
    ring->changes_ended = ring->changes_begun;
    ring->waiters = 0;
    ring->holds = 0;
    ring->asleep = ring->drowsy = false;
}
