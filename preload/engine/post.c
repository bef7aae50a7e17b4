/* The ring, with waiting. No wait is endless, and after one has run out nobody waits until the engine
 * moves again: a stuck engine costs the host one timeout. */
#include "preload/engine/post.h"

#include "os/sys.h"
#include "preload/engine/lock.h"
#include "preload/engine/recorder.h"
#include "preload/engine/worker.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>

struct ring *_Atomic post_ring;

static _Atomic uint64_t stuck_until; /* a ticket */
static _Atomic uint64_t waited;

bool post_open_ring(void)
{
    return sys_map_once((void *_Atomic *)&post_ring, sizeof(struct ring)) != NULL;
}

int post_replace_ring(int fd)
{
    struct ring *old = post_ring;
    enum telling telling = old ? old->telling : TELLING_NONE;
    uint32_t generators_seen = old ? old->generators_seen : 0;
    int flags = (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (old ? MAP_FIXED : 0);
    long memory = sys(SYS_mmap, old ? (uintptr_t)old : sys_place(sizeof *old), sizeof *old,
                      PROT_READ | PROT_WRITE, flags, fd, 0);
    if (memory < 0)
        return (int)memory;
    struct ring *ring = (struct ring *)memory;
    post_ring = ring;
    if (old) {
        ring->telling = telling;
        ring->generators_seen = generators_seen;
    }
    return 0;
}

static bool wait_for(uint64_t ticket, uint64_t deadline)
{
    if (engine_lock_is_mine() || post_ring->tail < stuck_until)
        return false;
    /* In steps, since the worker or the recorder may end while we wait for it. */
    const uint64_t step = 20 * MILLISECOND;
    for (uint64_t now; (now = sys_now()) < deadline;) {
        enum home home = recorder_home();
        if (home == HOME_RECORDER || worker_is_running())
            ring_wake(post_ring);
        else if (home == HOME_NOWHERE || !engine_run_here(deadline))
            return false;
        if (ring_wait(post_ring, ticket, MIN(now + step, deadline)))
            return true;
        /* A recorder that finished before it took our greeting has marked nothing. */
        if (home == HOME_RECORDER && !post_ring->recorder && recorder_has_finished())
            post_ring->recorder = FUTEX_OWNER_DIED;
    }
    stuck_until = recorder_home() == HOME_RECORDER || worker_is_running() ? ticket : 0;
    return false;
}

static bool have_handled(uint64_t ticket, uint64_t timeout)
{
    uint64_t start = sys_now();
    bool handled = wait_for(ticket, start + timeout);
    waited += sys_now() - start;
    return handled;
}

uint64_t post_waited(void)
{
    return waited;
}

struct posting post_begin(const struct event *event)
{
    enum { ATTEMPTS = 8 }; /* other threads may take the room that we waited for */
    struct ring *ring = post_ring;
    for (int attempt = 0;; attempt++) {
        struct posting posting = {.mask = sys_block_signals()};
        if ((posting.slot = ring_reserve(ring, event)))
            return posting;
        sys_restore_signals(posting.mask);
        if (attempt == ATTEMPTS || !have_handled(ring->head - ring_used(ring) / 2, POST_TIMEOUT)) {
            ring->doubt = true;
            return posting;
        }
    }
}

uint64_t post_end(struct posting posting)
{
    uint64_t ticket = ring_commit(posting.slot);
    sys_restore_signals(posting.mask);
    if (ring_used(post_ring) > RING_SIZE / 2)
        ring_wake(post_ring);
    return ticket;
}

/* Returns the ticket, or 0. */
static uint64_t put(const struct event *event, const void *payload)
{
    struct posting posting = post_begin(event);
    if (posting.slot && payload)
        memcpy(event_payload(posting.slot), payload, event->size);
    return posting.slot ? post_end(posting) : 0;
}

void post(const struct event *event, const void *payload)
{
    put(event, payload);
}

bool post_and_wait(const struct event *event, const void *payload, uint64_t timeout)
{
    uint64_t ticket = put(event, payload);
    return ticket && have_handled(ticket, timeout);
}

void post_forked(void)
{
    stuck_until = waited = 0;
}
