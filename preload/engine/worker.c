/* The worker's start, loop and end. */
#include "preload/engine/worker.h"

#include "capture/capture.h"
#include "os/file.h"
#include "os/filter.h"
#include "os/log.h"
#include "os/next.h"
#include "os/sys.h"
#include "os/thread.h"
#include "preload/engine/engine.h"
#include "preload/engine/lock.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "preload/hooks/rebind.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <time.h>

enum phase { ABSENT, CHANGING, RUNNING, ENDED /* by itself, and not joined yet */ };

#define STOP_TIMEOUT (5 * SECOND)
#define LONELINESS_INTERVAL (2 * SECOND)
#define ORPHAN_INTERVAL (20 * MILLISECOND)
#define CHILD_INTERVAL (10 * MILLISECOND)

static struct {
    _Atomic enum phase phase;
    struct thread thread;
    uint64_t host_mask; /* of the thread that started it */
    atomic_bool stopping, main_ended, is_in_new_child;
} worker;

static THREAD_LOCAL bool owned;

bool engine_owns_thread(void)
{
    return owned;
}

bool worker_is_running(void)
{
    return worker.phase == RUNNING;
}

void engine_nudge(void)
{
    if (post_ring)
        ring_nudge(post_ring);
}

/* Returns false when the engine has stood down. */
static bool step(struct next_scan *next)
{
    struct ring *ring = post_ring;
    if (!engine_lock(NEVER))
        return false;
    engine_drain();
    if (!ring->holds && sys_now() >= (ring->nudged ? next->earliest : next->latest)) {
        ring->nudged = false;
        *next = engine_step();
    }
    engine_unlock();
    return engine_is_on();
}

/* Whether the host has no thread left, and so with which status its main thread ended. */
static bool is_alone(int *status)
{
    static uint64_t checked;
    uint64_t now = sys_now();
    checked = checked ?: now;
    if (now - checked < (worker.main_ended ? ORPHAN_INTERVAL : LONELINESS_INTERVAL) || !engine_lock(NEVER))
        return false;
    checked = now;
    bool alone = thread_is_last(status);
    engine_unlock();
    return alone;
}

/* Returns whether the host has no thread left. */
static bool work(int *status)
{
    struct next_scan next = {0, 0};
    for (uint32_t wakes = post_ring->wakes; !worker.stopping && step(&next); wakes = post_ring->wakes) {
        if (is_alone(status))
            return true;
        uint64_t due =
            MIN(rebind_poll(), sys_now() + (worker.main_ended ? ORPHAN_INTERVAL : LONELINESS_INTERVAL));
        struct next_scan waking = {MIN(next.earliest, due), MIN(next.latest, due)};
        if (!ring_sleep(post_ring, wakes, post_ring->holds ? (struct next_scan){due, due} : waking))
            break;
    }
    return false;
}

/* A scan at the priority of a real-time host would keep the host off its core. */
static void give_up_urgency(void)
{
    long policy = sys(SYS_sched_getscheduler, 0);
    if (policy == SCHED_FIFO || policy == SCHED_RR)
        sys(SYS_sched_setscheduler, 0, SCHED_OTHER, &(struct sched_param){0});
}

static void leave_new_child_alone(void)
{
    struct ring *ring = post_ring;
    uint64_t end = sys_now() + CHILD_LONGEST_DELAY,
             enough = sys_clock(CLOCK_PROCESS_CPUTIME_ID) + CHILD_GRACE;
    for (uint32_t wakes = ring->wakes;
         !worker.stopping && !ring_used(ring) && !ring->nudged && sys_now() < end &&
         sys_clock(CLOCK_PROCESS_CPUTIME_ID) < enough &&
         ring_sleep(ring, wakes, (struct next_scan){0, sys_now() + CHILD_INTERVAL});)
        wakes = ring->wakes;
}

static void *run(void *unused)
{
    owned = true;
    sys(SYS_prctl, PR_SET_NAME, "jitspy");
    if (atomic_exchange(&worker.is_in_new_child, false))
        leave_new_child_alone();
    if (!filter_inherited())
        give_up_urgency();
    /* If we turn out to be the last thread, the host's exit handlers run here, and need its descriptors. */
    if (!worker.main_ended)
        files_isolate();
    if (engine_lock(NEVER)) {
        engine_acquire();
        engine_unlock();
    }
    int status = 0;
    bool alone = work(&status);
    if (engine_lock(NEVER)) {
        if (alone && !worker.main_ended)
            engine_last_scan(false);
        engine_release();
        engine_unlock();
    }
    /* The host's threads went past libc, or were killed: the process would have ended with no handlers. */
    if (alone && !worker.main_ended)
        sys(SYS_exit_group, status);
    for (enum phase phase = RUNNING;
         !worker.stopping && !atomic_compare_exchange_strong(&worker.phase, &phase, ENDED); phase = RUNNING)
        sys(SYS_sched_yield);
    if (alone) {
        owned = false;
        sys_restore_signals(worker.host_mask);
    }
    return unused;
}

bool worker_start(void)
{
    enum phase phase = ABSENT;
    if (!atomic_compare_exchange_strong(&worker.phase, &phase, CHANGING))
        return phase != ENDED;
    int saved = errno;
    owned = true;
    worker.stopping = false;
    worker.host_mask = sys_block_signals();
    int error = thread_start(&worker.thread, run);
    /* Before signals come back: a handler's hook must find the worker, not act in its place. */
    worker.phase = error ? ABSENT : RUNNING;
    sys_restore_signals(worker.host_mask);
    owned = false;
    if (error)
        log_stats("cannot start a thread: %E; code is captured in hooks and at exit only", error);
    errno = saved;
    return !error;
}

bool worker_stop(void)
{
    enum phase phase = worker.phase;
    if (owned || engine_lock_is_mine() || (phase != RUNNING && phase != ENDED) ||
        !atomic_compare_exchange_strong(&worker.phase, &phase, CHANGING))
        return false;
    int saved = errno;
    worker.stopping = true;
    ring_wake(post_ring);
    /* One that does not end keeps its stack, so no other may start. */
    worker.phase = thread_join(&worker.thread, STOP_TIMEOUT) ? ABSENT : ENDED;
    errno = saved;
    return phase == RUNNING;
}

void worker_main_ends(void)
{
    worker.main_ended = true;
}

void worker_forked(void)
{
    worker.phase = ABSENT;
    worker.main_ended = false;
    worker.is_in_new_child = true;
}
