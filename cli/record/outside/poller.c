/* At each tick it visits the threads that have lately run. The others take turns, as far as a budget goes. */
#include "cli/record/outside/poller.h"

#include "cli/record/outside/visit.h"
#include "cli/terminal.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Idle threads get one part in so many of a CPU, and the search for new processes another. */
enum { IDLE_BUDGET = 125, SEARCH_BUDGET = 1000, VISITS_IN_BATCH = 16 };
#define MOST_SAVED_CREDIT (5 * MILLISECOND)
#define SHORTEST_SEARCH_INTERVAL (50 * MILLISECOND)
/* What the main thread spends on unwinding and writing one stack. */
#define STACK_COST (25 * MICROSECOND)
/* Waits that go on then make about 500 samples a second, however many threads there are. */
#define REPEAT_FOR_EACH_THREAD (2 * MILLISECOND)

#define FIRST_RATE_TIME (3 * SECOND)
#define LATELY SECOND
/* A thread that went to sleep before its stop came is let go after this long. */
#define LONGEST_TRACING (30 * MILLISECOND)
/* A new process is often about to call exec, which would not honour a setuid bit while it is traced. */
#define YOUNGEST_STOPPED (100 * MILLISECOND)

enum { WAIT_END, WAIT_SUSPEND, WAIT_STOPS, WAITS };

struct poller {
    struct poller_setup setup;
    struct family family;
    struct visitor visitor;
    struct visited_threads VEC(struct visited_thread *) threads, traced;
    size_t turn; /* in `threads` */
    int64_t credit;
    uint64_t next_tick, last_tick, next_search;
    unsigned seed;
    bool has_complained, has_opened;
    bool has_strays; /* threads that we trace, and know no more */

    struct pollfd waits[WAITS];
    pthread_t thread;
    bool is_started;
    atomic_bool is_ending, has_root;
    pthread_mutex_t lock;
    struct notes posted;
};

static void post(void *context, const struct note *note, const void *bytes)
{
    struct poller *poller = context;
    struct note *copy = must_have(mem_alloc(sizeof *copy + note->size));
    *copy = *note;
    if (note->size)
        memcpy(copy->bytes, bytes, note->size);
    pthread_mutex_lock(&poller->lock);
    must(vec_push(&poller->posted, copy));
    pthread_mutex_unlock(&poller->lock);
}

void poller_drain(struct poller *poller, struct collector *collector)
{
    if (!poller)
        return;
    pthread_mutex_lock(&poller->lock);
    struct notes notes = poller->posted;
    poller->posted = (struct notes){0};
    pthread_mutex_unlock(&poller->lock);
    vec_each (note, &notes) {
        collector_post(collector, *note, (*note)->bytes);
        mem_free(*note);
    }
    vec_free(&notes);
}

static void complain(struct poller *poller, const struct family_member *process, const char *verb, int error)
{
    struct task_stat stat;
    if (poller->has_complained || !proc_read_stat(process->pid, process->pid, &stat) || stat.has_ended)
        return;
    poller->has_complained = true;
    long tracer = proc_status_number(process->pid, "TracerPid:");
    char *name = clean_text(stat.name);
    say("cannot %s process %u (%s), so samples are missing: %s", verb, process->pid, name,
        tracer > 0                            ? "a debugger or another profiler is attached to it"
        : error == -EACCES || error == -EPERM ? "it has changed its user, or has privileges. Record as root"
                                              : strerror(-error));
    free(name);
}

static bool is_stopped(const struct poller *poller, const struct family_member *process)
{
    return poller->setup.stopping == STOP_ALL ||
           (poller->setup.stopping == STOP_INTERPRETERS && process->interpreters.count);
}

static void list_threads(struct poller *poller, struct family_member *process)
{
    struct task_ids tids = {0};
    uint64_t now = monotonic_now();
    proc_list_threads(process->pid, &tids);
    vec_each (tid, &tids) {
        struct visited_thread *thread =
            hashmap_find(&process->threads, *tid) ? NULL : visit_open(&poller->visitor, process, *tid);
        if (thread) {
            must(hashmap_put(&process->threads, (struct hashmap_entry){*tid, {thread}}));
            must(vec_push(&poller->threads, thread));
        }
    }
    process->threads_listed = now;
    vec_free(&tids);
}

static void joined(void *context, struct family_member *process)
{
    struct poller *poller = context;
    if (!process->target) {
        if (errno != ESRCH && errno != ENOENT)
            complain(poller, process, "read", -errno);
        return;
    }
    process->interpreters.is_beside_host = !poller->setup.hosts;
    if (poller->setup.hosts) {
        interpreters_refresh(&process->interpreters);
        hosts_attach(poller->setup.hosts, proc_open_target(process->pid));
    }
    if (!poller->has_opened)
        process->found = 0;
    list_threads(poller, process);
}

/* The order does not matter. */
static void remove_at(struct visited_threads *threads, size_t index)
{
    threads->items[index] = threads->items[--threads->count];
}

static struct visited_thread *take_traced(struct poller *poller, uint32_t tid)
{
    for (size_t i = 0; i < poller->traced.count; i++) {
        struct visited_thread *thread = poller->traced.items[i];
        if (thread->tid == tid) {
            remove_at(&poller->traced, i);
            return thread;
        }
    }
    return NULL;
}

static void forget_thread(struct poller *poller, size_t index)
{
    struct visited_thread *thread = poller->threads.items[index];
    /* If it has called exec, it is still traced, and no alarm will come. */
    if (take_traced(poller, thread->tid))
        poller->has_strays = true;
    hashmap_remove(&thread->process->threads, thread->tid);
    remove_at(&poller->threads, index);
    visit_close(&poller->visitor, thread);
}

static void leaving(void *context, struct family_member *process)
{
    struct poller *poller = context;
    for (size_t i = poller->threads.count; i--;)
        if (poller->threads.items[i]->process == process)
            forget_thread(poller, i);
}

static void take_stops(struct poller *poller)
{
    for (struct thread_stop stop; (poller->traced.count || poller->has_strays) && stop_next(&stop);) {
        struct visited_thread *thread = take_traced(poller, stop.tid);
        if (thread)
            visit_take_stop(&poller->visitor, thread, &stop);
        else
            stop_release(&stop, &(struct stop_alarm){.descriptor = -1});
    }
}

/* Returns false if the thread has gone, and another has its index. */
static bool visit(struct poller *poller, size_t index)
{
    struct visited_thread *thread = poller->threads.items[index];
    const struct family_member *process = thread->process;
    bool stops = is_stopped(poller, process) && poller->last_tick > process->found + YOUNGEST_STOPPED;
    take_stops(poller);
    if (thread->stop_requested || thread->tick == poller->last_tick)
        return true;
    thread->tick = poller->last_tick;
    int error = visit_thread(&poller->visitor, thread);
    if (error == -ESRCH) {
        forget_thread(poller, index);
        return false;
    }
    if (error && error != -EBUSY)
        complain(poller, process, "read", error);
    if (error != -EBUSY || !stops || poller->is_ending)
        return true;
    error = visit_request_stop(&poller->visitor, thread);
    if (!error)
        must(vec_push(&poller->traced, thread));
    else if (error != -ESRCH && proc_status_number(thread->tid, "TracerPid:") != 0)
        complain(poller, process, "stop", error);
    return true;
}

static void begin_round(struct poller *poller)
{
    poller->turn = 0;
    family_refresh(&poller->family);
    poller->has_root = poller->family.has_root;
    vec_each (member, &poller->family.members) {
        take_stops(poller);
        if (!(*member)->target)
            continue;
        if (poller->setup.stopping == STOP_INTERPRETERS)
            interpreters_refresh(&(*member)->interpreters);
        if (poller->setup.wants_waits || is_stopped(poller, *member))
            list_threads(poller, *member);
    }
    poller->visitor.shortest_repeat = poller->threads.count * REPEAT_FOR_EACH_THREAD;
}

static bool is_watched(const struct poller *poller, size_t index)
{
    return poller->setup.wants_waits || is_stopped(poller, poller->threads.items[index]->process);
}

static void visit_all(struct poller *poller)
{
    for (size_t i = 0; i < poller->threads.count;)
        i += !is_watched(poller, i) || visit(poller, i);
}

static void visit_idle(struct poller *poller)
{
    for (bool has_begun = false; poller->credit > 0;) {
        uint64_t began = thread_cpu_time(), stacks = poller->visitor.stacks;
        if (poller->turn >= poller->threads.count && has_begun)
            return;
        if (poller->turn >= poller->threads.count) {
            begin_round(poller);
            has_begun = true;
        }
        for (size_t i = 0; i < VISITS_IN_BATCH && poller->turn < poller->threads.count; i++)
            poller->turn += !is_watched(poller, poller->turn) || visit(poller, poller->turn);
        poller->credit -=
            (int64_t)(thread_cpu_time() - began + (poller->visitor.stacks - stacks) * STACK_COST);
        /* One slow batch must not blind us for long. */
        poller->credit = MAX(poller->credit, -(int64_t)MOST_SAVED_CREDIT);
    }
}

static void search(struct poller *poller, uint64_t now)
{
    uint64_t began = thread_cpu_time();
    family_search(&poller->family);
    uint64_t pause = MIN((thread_cpu_time() - began) * SEARCH_BUDGET, SECOND);
    poller->next_search = now + MAX(pause, SHORTEST_SEARCH_INTERVAL);
}

static bool has_visits(const struct poller *poller)
{
    vec_each (member, &poller->family.members)
        if (is_stopped(poller, *member))
            return true;
    return poller->setup.wants_waits;
}

static void tick(struct poller *poller, uint64_t now)
{
    bool is_first = !poller->last_tick;
    uint64_t period = !has_visits(poller)                               ? SHORTEST_SEARCH_INTERVAL
                      : now < poller->visitor.started + FIRST_RATE_TIME ? poller->setup.first_period
                                                                        : poller->setup.lasting_period;
    poller->credit =
        MIN(poller->credit + (int64_t)((now - poller->last_tick) / IDLE_BUDGET), (int64_t)MOST_SAVED_CREDIT);
    poller->last_tick = now;
    /* Uneven, so as not to fall in step with the program. */
    poller->next_tick = now + period / 2 + (uint64_t)((double)period * rand_r(&poller->seed) / RAND_MAX);
    if (now >= poller->next_search)
        search(poller, now);
    if (is_first)
        visit_all(poller);
    for (size_t i = 0; i < poller->threads.count;)
        i += poller->threads.items[i]->seen_running + LATELY < now || visit(poller, i);
    visit_idle(poller);
}

static bool must_release_all(const struct poller *poller, uint64_t now)
{
    vec_each (thread, &poller->traced)
        if (now > (*thread)->stop_requested + LONGEST_TRACING && !visit_is_still_queued(*thread))
            return true;
    return poller->has_strays || poller->is_ending || poller->waits[WAIT_SUSPEND].revents ||
           now >= poller->setup.window.end;
}

static void sleep_until(struct poller *poller, uint64_t stamp, size_t wait_count)
{
    uint64_t left = stamp - MIN(monotonic_now(), stamp);
    struct timespec timeout = {(time_t)(left / SECOND), (long)(left % SECOND)};
    ppoll(poller->waits, wait_count, &timeout, NULL);
}

/* From Linux 6.12 on, a thread that asks for short slices gets a CPU sooner. A stopped thread waits for that.
 */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } scheduling;
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) || scheduling.policy != SCHED_OTHER)
        return;
    scheduling.runtime = 300 * MICROSECOND;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

/* Only the end of its tracer releases a thread that is not stopped, so each tracer is a thread of its own. */
static void *trace(void *context)
{
    struct poller *poller = context;
    poller->has_strays = false;
    for (uint64_t now; !must_release_all(poller, now = monotonic_now());) {
        if (now >= poller->next_tick)
            tick(poller, now);
        sleep_until(poller, MIN(poller->next_tick, poller->setup.window.end), WAITS);
        struct signalfd_siginfo signal;
        if (!poller->waits[WAIT_STOPS].revents ||
            read(poller->waits[WAIT_STOPS].fd, &signal, sizeof signal) > 0)
            take_stops(poller);
    }
    /* An alarm that has just gone off must still find its thread traced. */
    vec_each (thread, &poller->traced)
        stop_alarm_cancel(&(*thread)->alarm);
    take_stops(poller);
    vec_each (thread, &poller->traced) {
        stop_alarm_close(&(*thread)->alarm);
        (*thread)->stop_requested = 0;
    }
    poller->traced.count = 0;
    return NULL;
}

static sigset_t set_of(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static void allow_suspension(struct poller *poller)
{
    sigset_t suspend = set_of(SIGTSTP), before;
    if (!poller->waits[WAIT_SUSPEND].revents)
        return;
    pthread_sigmask(SIG_UNBLOCK, &suspend, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    poller->waits[WAIT_SUSPEND].revents = 0;
}

static void await_window(struct poller *poller)
{
    if (monotonic_now() >= poller->setup.window.start)
        return;
    while (!poller->is_ending && monotonic_now() < poller->setup.window.start) {
        sleep_until(poller, poller->setup.window.start, WAIT_STOPS);
        allow_suspension(poller);
    }
    /* Time counts from here. */
    poller->visitor.started = monotonic_now();
    vec_each (member, &poller->family.members) {
        leaving(poller, *member);
        (*member)->threads_listed = 0;
    }
    begin_round(poller);
}

static void *run(void *context)
{
    struct poller *poller = context;
    pthread_setname_np(pthread_self(), "jitspy-poller");
    if (poller->setup.stopping != STOP_NONE)
        ask_for_short_slices();
    await_window(poller);
    while (!poller->is_ending && monotonic_now() < poller->setup.window.end) {
        pthread_t tracer;
        if (pthread_create(&tracer, NULL, trace, poller) == 0)
            pthread_join(tracer, NULL);
        else
            sleep_until(poller, monotonic_now() + SECOND, WAIT_STOPS);
        allow_suspension(poller);
    }
    poller->is_ending = true;
    if (poller->last_tick) {
        poller->last_tick = monotonic_now();
        visit_all(poller);
    }
    family_free(&poller->family);
    return NULL;
}

int poller_check(void)
{
    return proc_shows_threads() ? 0 : -ENOTSUP;
}

static struct pollfd wait_for_signal(int signal, bool is_wanted)
{
    sigset_t set = set_of(signal);
    return (struct pollfd){is_wanted ? signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK) : -1, POLLIN, 0};
}

struct poller *poller_open(const struct poller_setup *setup)
{
    struct poller *poller = zeroed(1, sizeof *poller);
    uint64_t now = monotonic_now();
    *poller = (struct poller){*setup,
                              {setup->root, .sink = {poller, joined, leaving}},
                              {poller, post, now, setup->wants_waits, .has_perf = setup->has_perf},
                              .seed = (unsigned)now,
                              .waits = {{eventfd(0, EFD_CLOEXEC), POLLIN, 0},
                                        wait_for_signal(SIGTSTP, setup->hosts),
                                        wait_for_signal(SIGCHLD, setup->hosts)},
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    family_search(&poller->family);
    poller->has_root = poller->family.has_root;
    poller->has_opened = true;
    return poller;
}

const struct family *poller_family(const struct poller *poller)
{
    return &poller->family;
}

void poller_start(struct poller *poller)
{
    int error = pthread_create(&poller->thread, NULL, run, poller);
    if (error)
        say("cannot start a thread: %s; samples will be missing", strerror(error));
    poller->is_started = !error;
}

bool poller_has_root(const struct poller *poller)
{
    return poller->has_root;
}

void poller_stop(struct poller *poller)
{
    if (!poller || !poller->is_started)
        return;
    poller->is_ending = true;
    eventfd_write(poller->waits[WAIT_END].fd, 1);
    pthread_join(poller->thread, NULL);
    poller->is_started = false;
}

void poller_close(struct poller *poller)
{
    if (!poller)
        return;
    poller_stop(poller);
    family_free(&poller->family);
    for (size_t i = 0; i < WAITS; i++)
        if (poller->waits[i].fd >= 0)
            close(poller->waits[i].fd);
    vec_each (note, &poller->posted)
        mem_free(*note);
    vec_free(&poller->posted);
    vec_free(&poller->threads);
    vec_free(&poller->traced);
    free(poller);
}
