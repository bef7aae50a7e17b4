/* The constructor, the lazy start, fork and the ways a process ends. */
#include "preload/engine/life.h"

#include "capture/capture.h"
#include "capture/ring.h"
#include "os/log.h"
#include "os/next.h"
#include "os/objects.h"
#include "os/sys.h"
#include "os/thread.h"
#include "os/time_namespace.h"
#include "preload/engine/engine.h"
#include "preload/engine/exit_guard.h"
#include "preload/engine/lock.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "preload/engine/recorder.h"
#include "preload/engine/worker.h"
#include "preload/hooks/code_pages.h"
#include "preload/hooks/preload_variable.h"
#include "preload/hooks/rebind.h"
#include "preload/missing_hints.h"
#include "preload/walk/walk.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

/* A last scan may have megabytes of fresh code to scan, on a busy machine. */
#define LAST_SCAN_TIMEOUT (10 * SECOND)

static struct {
    atomic_bool loaded, awake, has_code, exiting, start_failed;
    _Atomic long pid;
    volatile bool *is_first; /* see is_our_process */
    uint64_t cpu_at_fork;    /* once our handler was done */
    uint64_t head_at_fork;   /* the ring's, in a fork child; otherwise NEVER */
    struct range allocator;  /* the code of the host's malloc, if that is not libc's */
} life = {.head_at_fork = NEVER};

static THREAD_LOCAL bool paused_for_fork;
_Atomic bool life_heeds_reservations;

/* A child of a raw clone runs no fork handler, and must not post to its parent's ring. Its pid tells, unless
 * each is the first process of a namespace: then a page that is wiped at a fork does. */
static bool is_our_process(void)
{
    return engine_is_on() && sys(SYS_getpid) == life.pid && (!life.is_first || *life.is_first) &&
           recorder_home() != HOME_NOWHERE;
}

static void note_pid(void)
{
    life.pid = sys_pid();
    if (life.pid == 1 && !life.is_first && (life.is_first = sys_map(sys_page_size())))
        sys(SYS_madvise, life.is_first, sys_page_size(), MADV_WIPEONFORK);
    if (life.is_first)
        *life.is_first = true;
}

/* The recorder tells its hosts the shift. perf has none. */
static void learn_clock(void)
{
    if (!settings.recorder[0])
        sys_shift_clock(-time_namespace_offset("/proc/self"));
}

bool life_is_awake(void)
{
    return atomic_load_explicit(&life.awake, memory_order_relaxed) && is_our_process();
}

/* Under a tight limit, what we map would make a mapping of the host's fail. */
static bool has_address_space(void)
{
    const size_t spare = 256 << 20;
    if (sys_limit(RLIMIT_AS) == UINT64_MAX && sys_limit(RLIMIT_DATA) == UINT64_MAX)
        return true;
    void *probe = sys_map(spare);
    if (probe)
        sys_unmap(probe, spare);
    return probe != NULL;
}

bool life_wake(void)
{
    if (!life.pid) {
        settings_load();
        note_pid();
    }
    if (!is_our_process()) {
        log_catch_up();
        return false;
    }
    if (life.awake)
        return true;
    if (recorder_home() == HOME_HOST && !(has_address_space() && post_open_ring())) {
        engine_set_on(false);
        log_warn("standing down: too little address space is left (RLIMIT_AS or RLIMIT_DATA): %E", -ENOMEM);
        return false;
    }
    learn_clock();
    life.awake = true;
    return true;
}

bool life_code_is_told(void)
{
    bool awake = life_wake();
    if (awake)
        life.has_code = true;
    return awake;
}

void life_find_unhooked_code(void)
{
    if (!life_wake())
        return;
    post_and_wait(&(struct event){.kind = EVENT_RESCAN}, NULL, POST_TIMEOUT);
    if (post_ring->found_count)
        life.has_code = true;
    engine_safe_moment();
}

static bool wants_worker(void)
{
    return life.loaded && life.has_code && recorder_home() == HOME_HOST && !life.exiting &&
           !life.start_failed && !worker_is_running() && !engine_owns_thread() && !engine_lock_is_mine();
}

void engine_safe_moment(void)
{
    if (rebind_is_expected() && !engine_owns_thread() && !stack_in_signal_handler())
        rebind_poll();
    if (life.awake && wants_worker() && is_our_process() && !stack_in_signal_handler() && !worker_start())
        life.start_failed = true;
}

/* An allocator holds its lock while it asks for memory, which is then always writable. */
static bool may_be_in_malloc(uint64_t caller, int prot)
{
    return !life.loaded || ((prot & PROT_WRITE) && range_holds(life.allocator, caller));
}

bool life_code_comes(uint64_t caller, int prot)
{
    if (engine_owns_thread() || !life_code_is_told())
        return false;
    if (!may_be_in_malloc(caller, prot))
        engine_safe_moment();
    if (recorder_home() == HOME_HOST && !engine_has_files())
        post_and_wait(&(struct event){.kind = EVENT_START}, NULL, POST_TIMEOUT);
    return engine_is_on();
}

static void last_scan(enum event_kind kind)
{
    post_and_wait(&(struct event){.kind = kind}, NULL, LAST_SCAN_TIMEOUT);
}

void life_code_came(uint64_t caller, int prot)
{
    if (life.exiting)
        last_scan(EVENT_EXIT); /* a destructor that runs after ours */
    else if (!may_be_in_malloc(caller, prot))
        parts_code_mapped(caller);
}

void life_memory_reserved(uint64_t caller)
{
    if (!may_be_in_malloc(caller, PROT_WRITE) && !engine_owns_thread())
        parts_code_mapped(0);
}

static bool is_brief_child(void)
{
    return post_ring->head == life.head_at_fork && !engine_has_files() &&
           sys_clock(CLOCK_PROCESS_CPUTIME_ID) < life.cpu_at_fork + CHILD_GRACE;
}

static void finish_capture(void)
{
    if (life.awake)
        log_catch_up();
    /* perf may have been sampling at any rate, but the recorder's is known. */
    if (!life_is_awake() || (recorder_home() == HOME_RECORDER && is_brief_child()))
        return;
    if (!atomic_exchange(&life.exiting, true))
        post_ring->holds++;
    exit_guard_begin();
    last_scan(EVENT_EXIT);
    exit_guard_end();
    log_catch_up();
    if (life.has_code)
        log_stats("the host waited %lu us for us", post_waited() / MICROSECOND);
}

void life_exit(void)
{
    finish_capture();
    if (*settings.hints && is_our_process())
        missing_hints_warn();
}

void life_thread_exit(void)
{
    /* Another thread that ends this way may have been made by a raw clone, with no storage of its own. */
    if (sys(SYS_gettid) == life.pid && life_is_awake())
        last_scan(EVENT_LAST);
}

bool life_exec(void)
{
    if (!life_is_awake())
        return false;
    post_ring->holds++;
    if (!is_brief_child())
        last_scan(EVENT_LAST);
    return true;
}

void life_exec_failed(void)
{
    int holds = post_ring->holds; /* none in the child of daemon() */
    while (holds > 0 && !atomic_compare_exchange_weak(&post_ring->holds, &holds, holds - 1))
        continue;
    ring_wake(post_ring);
}

void life_stand_down(void)
{
    if (life_is_awake()) {
        last_scan(EVENT_LAST);
        worker_stop();
    }
    engine_set_on(false);
}

void life_resume(void)
{
    log_retract();
    engine_set_on(true);
    if (post_ring)
        post_ring->doubt = true;
    engine_safe_moment();
}

/* The last thread to end runs the exit handlers. That may be the worker from now on, so it has to give
 * up its own descriptor table. */
static void main_thread_ends(void *unused)
{
    (void)unused;
    worker_main_ends();
    if (life_is_awake() && worker_stop())
        engine_safe_moment();
}

static void before_fork(void)
{
    walk_catch_up();
    code_pages_catch_up();
    paused_for_fork =
        life.awake && engine_is_on() && recorder_home() == HOME_HOST && engine_lock(sys_now() + POST_TIMEOUT);
}

static void after_fork_in_parent(void)
{
    if (paused_for_fork)
        engine_unlock();
}

static void after_fork_in_child(void)
{
    if (!engine_is_on())
        return;
    note_pid();
    life.start_failed = false;
    worker_forked();
    post_forked();
    if (life.awake && recorder_home() == HOME_HOST) {
        learn_clock();
        ring_forked(post_ring);
        if (!paused_for_fork || !engine_run_job(engine_forked))
            engine_abandon();
    }
    engine_lock_forked();
    rebind_forked();
    missing_hints_forked();
    recorder_forked(life.has_code || (post_ring && post_ring->found_count));
    code_pages_forked();
    life.head_at_fork = post_ring ? post_ring->head : NEVER;
    life.has_code |= settings.start == START_NOW;
    thread_at_end(main_thread_ends);
    parts_forked();
    /* Another allocator's own handler may come after ours: then the fork hook starts the worker. */
    if (!range_size(life.allocator))
        engine_safe_moment();
    if (life.awake)
        life.cpu_at_fork = sys_clock(CLOCK_PROCESS_CPUTIME_ID);
}

#ifdef __GLIBC__
/* What pthread_atfork calls. That is linked in at our far end, and would cost a page fault. */
__attribute__((weak)) int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
#endif

/* A build for glibc imports nothing else that musl lacks, whose loader would then refuse to start the
 * program. */
static void register_fork_handlers(void)
{
#ifdef __GLIBC__
    struct next of_musl = {.name = "pthread_atfork"};
    if (__register_atfork)
        __register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
    else if (next_resolve(&of_musl))
        ((__typeof__(&pthread_atfork))of_musl.function)(before_fork, after_fork_in_parent,
                                                        after_fork_in_child);
#else
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
#endif
}

__attribute__((constructor)) static void load(void)
{
    next_resolve_all();
    settings_load();
    note_pid();
    struct range allocator = objects_segment_at((uintptr_t)calloc);
    if (!range_holds(allocator, (uintptr_t)getauxval))
        life.allocator = allocator;
    register_fork_handlers();
    thread_at_end(main_thread_ends);
    parts_load();
    missing_hints_note();
    if (settings.recorder[0])
        preload_variable_learn();
    life.loaded = true;
    /* The recorder finds a JIT that makes raw system calls by itself. */
    if (recorder_home() == HOME_RECORDER)
        life_wake();
    else if (settings.start == START_NOW)
        life_code_comes(0, PROT_EXEC);
    engine_safe_moment();
}

__attribute__((destructor)) static void unload(void)
{
    life_exit();
}
