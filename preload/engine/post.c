/* The ring, with waiting. No wait is endless, and after one has run out nobody waits until the engine
 * moves again: a stuck engine costs the host one timeout. */
#include "preload/engine/post.h"

#include "os/next.h"
#include "os/sys.h"
#include "capture/ring.h"
#include "preload/engine/lock.h"
#include "preload/engine/worker.h"

#include <stdatomic.h>
#include <string.h>

static _Atomic uint64_t stuck_until; /* a ticket */
static _Atomic uint64_t changes_begun, changes_ended;
static _Atomic uint64_t waited;
static atomic_bool doubt;

/* The slot that this thread is filling; a signal handler may find one. No event behind it can be handled. */
static THREAD_LOCAL struct event *volatile filling;

static bool wait_for(uint64_t ticket, uint64_t deadline)
{
    if (filling || engine_lock_is_mine() || !ring_wait(stuck_until, 0))
        return false;
    /* In steps, since the worker may stop while we wait for it. */
    const uint64_t step = 20 * MILLISECOND;
    for (uint64_t now; (now = sys_now()) < deadline;) {
        bool working = worker_is_running();
        if (working)
            worker_wake();
        else if (!engine_run_here(deadline))
            return false;
        if (ring_wait(ticket, MIN(now + step, deadline)))
            return true;
    }
    stuck_until = worker_is_running() ? ticket : 0;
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

struct event *post_begin(const struct event *event)
{
    enum { ATTEMPTS = 8 }; /* other threads may take the room that we waited for */
    struct event *slot = ring_reserve(event);
    for (int i = 0; !slot && i < ATTEMPTS && have_handled(ring_ticket() - ring_used() / 2, POST_TIMEOUT);
         i++)
        slot = ring_reserve(event);
    if (!slot)
        post_doubt();
    else if (!filling)
        filling = slot;
    return slot;
}

static uint64_t commit(struct event *slot)
{
    if (filling == slot)
        filling = NULL;
    return ring_commit(slot);
}

void post_abandon(void)
{
    struct event *slot = filling;
    if (slot) {
        slot->kind = EVENT_NOTHING;
        commit(slot);
    }
}

void post_end(struct event *slot)
{
    commit(slot);
    if (ring_used() > RING_SIZE / 2)
        worker_wake();
}

static struct event *fill(const struct event *event, const void *payload)
{
    struct event *slot = post_begin(event);
    if (slot && payload)
        memcpy(event_payload(slot), payload, event->size);
    return slot;
}

void post(const struct event *event, const void *payload)
{
    struct event *slot = fill(event, payload);
    if (slot)
        post_end(slot);
}

bool post_and_wait(const struct event *event, const void *payload, uint64_t timeout)
{
    struct event *slot = fill(event, payload);
    return slot && have_handled(commit(slot), timeout);
}

void post_change_begins(void)
{
    changes_begun++;
}

void post_change_ends(void)
{
    changes_ended++;
}

uint64_t post_changes(void)
{
    uint64_t ended = changes_ended, begun = changes_begun;
    return 2 * begun + (begun != ended);
}

void post_doubt(void)
{
    doubt = true;
}

bool post_take_doubt(void)
{
    return atomic_exchange(&doubt, false);
}

void post_forked(void)
{
    ring_forked();
    filling = NULL;
    changes_ended = changes_begun;
    stuck_until = waited = 0;
}
