/* The engine is opened late, since most processes are gone before there is anything to scan. */
#include "cli/record/host.h"

#include "capture/capture.h"
#include "cli/record/stack_holes.h"
#include "cli/terminal.h"
#include "os/sys.h"
#include "rangemap.h"
#include "tracker.h"

#include <linux/futex.h>
#include <pthread.h>
#include <unistd.h>

/* A program that has posted nothing is left alone for this long. Code that it has generated meanwhile is
 * backdated. */
#define FIRST_SCAN_DELAY (20 * MILLISECOND)
/* How soon we notice that a program is gone, once it has said that it is about to go. */
#define ENDING_INTERVAL (20 * MILLISECOND)

struct host {
    struct host_arrival arrival;
    struct host_sink sink;
    atomic_uint references;

    /* A child takes its own first, and then its parent's. */
    pthread_mutex_t engine_lock;
    struct host *parent; /* until we have inherited its code */
    struct capture *capture;
    bool is_written; /* it has said that it ends, and nothing has come since */
    bool finished;

    pthread_mutex_t wanted_lock;
    struct range span;     /* capture_wanted_span, as of the last step */
    struct hashmap wanted; /* pages in it that samples have shown since */
};

struct host *host_open(const struct host_arrival *arrival, const char *jit_folder, struct host *parent,
                       struct host_sink sink)
{
    struct host *host = zeroed(1, sizeof *host);
    *host = (struct host){*arrival, sink, 1, .engine_lock = PTHREAD_MUTEX_INITIALIZER,
                          .wanted_lock = PTHREAD_MUTEX_INITIALIZER};
    struct settings *given = &host->arrival.greeting.settings;
    given->dir = given->recorder = jit_folder;
    given->output = OUTPUT_JITDUMP;
    given->tsc = false;
    /* Packed tables need addresses in the host. */
    if (given->unwind == UNWIND_PACKED)
        given->unwind = UNWIND_SAFE;
    /* Samples show code that is there already, before the first scan has. */
    if (arrival->is_attached)
        host->span = ALL_ADDRESSES;
    if (parent && arrival->greeting.inherits_code)
        host->parent = host_hold(parent);
    return host;
}

struct host *host_hold(struct host *host)
{
    host->references++;
    return host;
}

void host_release(struct host *host)
{
    while (host && --host->references == 0) {
        struct host *parent = host->parent;
        capture_close(host->capture);
        host_arrival_free(&host->arrival);
        hashmap_free(&host->wanted);
        free(host);
        host = parent;
    }
}

const struct host_arrival *host_arrival(const struct host *host)
{
    return &host->arrival;
}

static void want(struct host *host, uint64_t address)
{
    if (range_holds(host->span, address))
        must_have(hashmap_add(&host->wanted, align_down(address, TRACKER_PAGE)));
}

void host_note_sample(struct host *host, uint64_t pc, struct code stack)
{
    pthread_mutex_lock(&host->wanted_lock);
    want(host, pc);
    uint64_t word;
    for (size_t at = -stack.address % sizeof word; range_size(host->span) && at + sizeof word <= stack.size;
         at += sizeof word) {
        memcpy(&word, stack.bytes + at, sizeof word);
        want(host, word);
    }
    pthread_mutex_unlock(&host->wanted_lock);
}

/* After a scan, which has seen the pages of each sample so far. Returns whether any may have been read. */
static bool read_wanted(struct host *host)
{
    pthread_mutex_lock(&host->wanted_lock);
    struct hashmap wanted = host->wanted;
    host->wanted = (struct hashmap){0};
    host->span = capture_wanted_span(host->capture);
    pthread_mutex_unlock(&host->wanted_lock);
    bool any = wanted.count && capture_has_deferred(host->capture);
    if (any)
        hashmap_each (page, &wanted)
            capture_want(host->capture, page->key);
    hashmap_free(&wanted);
    return any;
}

static void tell(struct host *host, enum host_news_kind kind, const struct event *event)
{
    char *path = must_have(mem_copy(event->payload, event->size));
    host->sink.tell(host->sink.context, &(struct host_news){kind, monotonic_now(), host->arrival.pid, 0,
                                                            host->arrival.greeting.own_pid, path});
    mem_free(path);
}

/* `ending` is the event for which the program waits, or NULL. */
static void write_all(struct host *host, const struct event *ending)
{
    capture_last_scan(host->capture, false);
    bool has_read = read_wanted(host);
    if (ending && capture_has_deferred(host->capture)) {
        tell(host, HOST_WANTS_SAMPLES, ending);
        has_read |= read_wanted(host);
    }
    if (has_read)
        capture_last_scan(host->capture, false);
}

static void drain(struct host *host)
{
    struct ring *ring = host->arrival.ring;
    /* Only what is there now, or a busy host would keep us from ever writing. */
    uint64_t end = MIN(ring->head, ring->tail + RING_SIZE);
    struct event event;
    for (size_t left = RING_SIZE / sizeof(struct ring_slot); left && ring_first(ring, end, &event);
         left--, ring_pop(ring)) {
        capture_handle(host->capture, &event);
        host->is_written = event.kind == EVENT_LAST || event.kind == EVENT_EXIT;
        if (event.kind == EVENT_LOADING || event.kind == EVENT_UNLOADING) {
            tell(host, event.kind == EVENT_LOADING ? HOST_LOADING : HOST_UNLOADING, &event);
        } else if (host->is_written) {
            write_all(host, &event);
            tell(host, HOST_ENDING, &event);
        }
    }
}

static void open_engine(struct host *host)
{
    struct host_arrival *arrival = &host->arrival;
    if (host->capture)
        return;
    host->capture = must_have(capture_open(&(struct capture_setup){
        arrival->target, arrival->ring, &arrival->greeting.settings, runtimes_parse_gdb_entry,
        arrival->greeting.stamp, .defers = true, .is_attached = arrival->is_attached}));
    if (!host->finished)
        capture_set_lasting(host->capture, true);
    struct host *parent = host->parent;
    if (!parent)
        return;
    pthread_mutex_lock(&parent->engine_lock);
    open_engine(parent);
    /* It may have forked just after it compiled. */
    if (!parent->finished) {
        drain(parent);
        write_all(parent, NULL);
    }
    capture_inherit(host->capture, parent->capture);
    pthread_mutex_unlock(&parent->engine_lock);
    host->parent = NULL;
    host_release(parent);
}

static bool is_gone(const struct host *host)
{
    struct target *target = host->arrival.target;
    return target->calls->prepare(target) == -ESRCH;
}

void host_finish(struct host *host)
{
    struct ring *ring = host->arrival.ring;
    pthread_mutex_lock(&host->engine_lock);
    if (!host->finished && (host->capture || ring_used(ring) || !is_gone(host))) {
        open_engine(host);
        drain(host);
        if (!host->is_written || !ring->holds)
            write_all(host, NULL);
        capture_stop(host->capture);
    }
    host->finished = true;
    ring->recorder = FUTEX_OWNER_DIED;
    pthread_mutex_unlock(&host->engine_lock);
    ring_wake(ring);
}

static bool is_left_alone(const struct host *host, uint64_t now)
{
    const struct host_arrival *arrival = &host->arrival;
    uint64_t age = now - MIN(arrival->greeting.stamp, now);
    if (host->capture || ring_used(arrival->ring) || arrival->ring->nudged)
        return false;
    return age < FIRST_SCAN_DELAY || (host->parent && age < CHILD_LONGEST_DELAY &&
                                      target_clock(arrival->target, TARGET_CPU_TIME) < CHILD_GRACE);
}

/* Returns when to come again. */
static struct next_scan step(struct host *host, struct next_scan *planned)
{
    struct ring *ring = host->arrival.ring;
    uint64_t now = monotonic_now();
    if (is_left_alone(host, now))
        return (struct next_scan){now, now + FIRST_SCAN_DELAY};
    struct next_scan soon = {now + ENDING_INTERVAL, now + ENDING_INTERVAL};
    if (ring->holds && !ring_used(ring))
        return soon;
    /* The unwinder would ask for it only after the first samples. A program that is ending has no more. */
    if (!host->capture && !ring->holds)
        stack_holes_fill_main(host->arrival.target);
    open_engine(host);
    drain(host);
    if (ring->holds)
        return soon;
    if (monotonic_now() >= (ring->nudged ? planned->earliest : planned->latest)) {
        ring->nudged = false;
        *planned = capture_step(host->capture);
        if (read_wanted(host))
            ring->nudged = true;
    }
    return *planned;
}

/* If we are killed, the kernel marks the word as it does a robust futex that a thread is about to take. */
static void mark_at_death(_Atomic uint32_t *word)
{
    static __thread struct robust_list_head head;
    head = (struct robust_list_head){{&head.list}, 0, (struct robust_list *)word};
    if (word)
        atomic_compare_exchange_strong(word, &(uint32_t){0}, (uint32_t)sys(SYS_gettid));
    sys(SYS_set_robust_list, &head, sizeof head);
}

void host_serve(struct host *host)
{
    struct ring *ring = host->arrival.ring;
    struct next_scan planned = {0, 0}, next = planned;
    mark_at_death(&ring->recorder);
    for (bool goes_on = true; goes_on;) {
        uint32_t wakes = ring->wakes;
        pthread_mutex_lock(&host->engine_lock);
        if ((goes_on = !host->finished && !is_gone(host)))
            next = step(host, &planned);
        pthread_mutex_unlock(&host->engine_lock);
        goes_on = goes_on && ring_sleep(ring, wakes, next);
    }
    host_finish(host);
    mark_at_death(NULL);
}
