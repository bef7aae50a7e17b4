/* Owns one of each stage, and passes events and results between them. */
#include "preload/engine/engine.h"

#include "preload/engine/makers.h"
#include "preload/engine/pace.h"
#include "preload/engine/part.h"
#include "preload/engine/parts.h"
#include "preload/engine/post.h"
#include "preload/engine/ring.h"
#include "preload/hooks/rebind.h"
#include "preload/log.h"
#include "preload/names/symbols.h"
#include "preload/os/file.h"
#include "preload/os/heap.h"
#include "preload/os/machine.h"
#include "preload/os/peek.h"
#include "preload/os/sys.h"
#include "preload/output/output.h"
#include "rangemap.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

/* A fork child that runs inherited code for less than this has no sample to name, and gets no files.
 * Most are about to exec. */
#define CHILD_GRACE (2 * MILLISECOND)

/* Waits run out one after another while code is being born, and must not bring a look each. */
#define SOONEST_ERRAND (30 * MILLISECOND)

/* How long the first scan waits for a runtime that is about to name its code. A JVM takes 50 to 150 ms. */
#define CLAIM_PATIENCE (170 * MILLISECOND)

static struct engine {
    struct decoder *decoder;
    struct tracker *tracker;
    struct watcher *watcher;
    struct output_state *output;
    struct makers makers;
    struct pace pace;
    struct range found;                      /* holds the functions found since the last look */
    uint64_t opened;                         /* when the stages were */
    uint64_t settled, settle_due;            /* when the tracker was last settled, and wants to be next */
    uint64_t forked;                         /* when, in a child with inherited code that has no files yet */
    uint64_t process_cpu, own_cpu, host_cpu; /* at the last look */
    bool acquired, lasting, unsettled, hurry, host_opened_dump;
    struct {
        uint64_t looks, pages, functions, claims;
    } count;
} engine;

static atomic_bool off, has_files;

bool engine_is_on(void)
{
    return !off;
}

void engine_set_on(bool on)
{
    off = !on;
}

bool engine_has_files(void)
{
    return has_files;
}

struct output_state *engine_output(void)
{
    return engine.output;
}

bool engine_host_opened_dump(void)
{
    return engine.host_opened_dump;
}

static void start_files(void)
{
    if (has_files || off)
        return;
    off = !output_start(engine.output, engine.forked ?: sys_now());
    has_files = true;
}

static void take_function(void *unused, const struct found *found)
{
    (void)unused;
    start_files();
    engine.count.functions++;
    struct range range = code_range(found->body.parts[0]);
    engine.found =
        (struct range){MIN(range.start, engine.found.start ?: range.start), MAX(range.end, engine.found.end)};
    uint64_t maker = watcher_maker(engine.watcher, range.start);
    output_found(engine.output, found, makers_origin(&engine.makers, maker));
}

static void take_hidden(struct range range, uint64_t stamp, uint64_t cpu)
{
    output_hidden(engine.output, range, stamp, cpu);
}

static void settle(uint64_t now, bool final)
{
    engine.settled = MAX(engine.settled, now);
    engine.settle_due = tracker_settle(engine.tracker, engine.settled, final);
    engine.unsettled = false;
}

static void take_gone(struct range range)
{
    if (tracker_has_code(engine.tracker, range)) {
        settle(engine.settled, true);
        output_forget(engine.output, range);
    }
    tracker_forget(engine.tracker, range);
}

static bool open_stages(void)
{
    engine.opened = sys_now();
    engine.decoder = decoder_open(HOST_MACHINE);
    engine.tracker = tracker_open(engine.decoder, (struct tracker_sink){.found = take_function});
    if (engine.tracker)
        engine.output = output_open(engine.decoder, engine.tracker, &host_surroundings);
    if (engine.output)
        engine.watcher =
            watcher_open(engine.tracker, (struct watcher_sink){start_files, take_hidden, take_gone});
    return engine.watcher != NULL;
}

/* Returns whether there is work to be done. */
static bool get_ready(void)
{
    if (off || engine.acquired)
        return !off;
    engine.acquired = true;
    files_acquire();
    int error = engine.watcher || open_stages() ? peek_prepare() : -ENOMEM;
    if (error) {
        log_warn("standing down: cannot %s: %E", engine.watcher ? "read the host's memory" : "start", error);
        off = true;
        return false;
    }
    watcher_acquire(engine.watcher, engine.lasting);
    return true;
}

void engine_acquire(void)
{
    engine.lasting = true;
    engine.own_cpu = 0; /* the thread's clock is new */
    get_ready();
}

bool engine_is_lasting(void)
{
    return engine.lasting;
}

void engine_release(void)
{
    if (engine.watcher)
        watcher_release(engine.watcher);
    files_release();
    engine.acquired = engine.lasting = false;
}

static void apply_claim(const struct claim *claim, uint64_t posted)
{
    struct code code = {claim->range.start, claim->code, range_size(claim->range)};
    if (claim->range.start >= claim->range.end)
        return;
    if (claim->is_scratch) {
        watcher_ignore(engine.watcher, claim->range);
        return;
    }
    /* Code that has just been unmapped is still in the tracker's shadow. */
    if (!watcher_feed(engine.watcher, code, claim->stamp ?: posted) &&
        !tracker_has_code(engine.tracker, claim->range))
        return;
    start_files();
    engine.count.claims++;
    output_claim(engine.output, claim);
}

void claim_apply(const struct claim *claim)
{
    apply_claim(claim, 0);
}

static void yield_path(int folder, const char *path)
{
    struct bytes absolute = {0};
    int error = *path == '/'         ? bytes_printf(&absolute, "%s", path)
                : folder == AT_FDCWD ? bytes_printf(&absolute, "/proc/self/cwd/%s", path)
                                     : bytes_printf(&absolute, "/proc/self/fd/%d/%s", folder, path);
    if (!error)
        output_yield(engine.output, (char *)absolute.items);
    vec_free(&absolute);
    engine.host_opened_dump |= !strcmp(strrchr(path, '.'), ".dump");
}

static void mirror(const struct mirrored_call *call)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    if (call->number == SYS_capset)
        sys(SYS_capset, &header, call->capabilities);
    else
        sys(call->number, call->args[0], call->args[1], call->args[2], call->args[3], call->args[4]);
}

/* The host may have listed code in a file since the last look, and unmapped it, as CPython does at its end.
 * If the addresses are in use again, what the file says may be about the new code, and must wait. */
static void ask_before_forgetting(struct range range)
{
    uint8_t now[256], before[sizeof now];
    if (!tracker_has_code(engine.tracker, range))
        return;
    tracker_read(engine.tracker, (struct range){range.start, range.start + sizeof before}, before);
    if (!peek_all(range.start, now, sizeof now) || !memcmp(now, before, sizeof now))
        parts_poll(sys_now(), false);
}

static void handle(const struct event *event)
{
    /* The copies before a flip are a look of their own: the births in them have exact edges. */
    if (engine.unsettled && event->kind != EVENT_COPY)
        settle(event->stamp, false);
    if (event->prot & PROT_EXEC)
        makers_note(&engine.makers, event->caller);
    switch (event->kind) {
    case EVENT_START:
        start_files();
        break;
    case EVENT_CLAIM:
        apply_claim(event_payload(event), event->stamp);
        break;
    case EVENT_YIELD:
        yield_path(event->flags, event_payload(event));
        break;
    case EVENT_MIRROR:
        if (engine.lasting)
            mirror(event_payload(event));
        break;
    case EVENT_DEEP_BIND:
        rebind_expect(sys_now(), *(const uint64_t *)event_payload(event));
        break;
    case EVENT_LAST:
    case EVENT_EXIT:
        engine_last_look(event->kind == EVENT_EXIT);
        break;
    default:
        if (event->kind == EVENT_RESCUE || event->kind == EVENT_UNTRACK)
            peek_prepare();
        if (event->kind == EVENT_GONE)
            ask_before_forgetting(event->range);
        watcher_handle(engine.watcher, event);
        engine.unsettled |= event->kind == EVENT_COPY || event->kind == EVENT_RESCUE;
    }
}

void engine_drain(void)
{
    /* Only what is there now, or a busy host would keep us from ever writing. */
    uint64_t end = ring_ticket();
    for (const struct event *event; !ring_wait(end, 0) && (event = ring_first()); ring_pop())
        if (get_ready())
            handle(event);
}

static struct interval measure(void)
{
    uint64_t process = sys_clock(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t own = engine.lasting ? sys_clock(CLOCK_THREAD_CPUTIME_ID) : engine.own_cpu;
    uint64_t all = process - MIN(engine.process_cpu, process), ours = own - MIN(engine.own_cpu, own);
    engine.process_cpu = process;
    engine.own_cpu = own;
    engine.host_cpu += all - MIN(ours, all);
    if (engine.forked && engine.host_cpu > CHILD_GRACE)
        start_files();
    return (struct interval){.own_cpu = ours, .host_cpu = all - MIN(ours, all)};
}

uint64_t engine_rebind(void)
{
    bool rebound = false;
    uint64_t due = off ? NEVER : rebind_poll(sys_now(), &rebound);
    if (rebound) {
        post_doubt(); /* the library may have been quicker */
        engine_nudge();
    }
    return due;
}

struct appointment engine_look(void)
{
    uint64_t now = sys_now();
    if (!get_ready())
        return (struct appointment){NEVER, NEVER};
    if (now < engine.opened + CLAIM_PATIENCE && parts_expect_claims())
        return (struct appointment){now + SOONEST_ERRAND, now + SOONEST_ERRAND};
    peek_prepare(); /* the host may have closed our descriptor */
    struct interval interval = measure();
    bool late = engine.pace.last_look && now - engine.pace.last_look > PACE_LONGEST + PACE_LONGEST / 4;
    uint64_t due = parts_poll(now, false);
    watcher_survey(engine.watcher, interval.host_cpu, false);
    interval.waiting = watcher_look(engine.watcher, interval.host_cpu);
    interval.yield = watcher_take_yield(engine.watcher);
    engine.count.looks++;
    engine.count.pages += interval.yield.pages;

    now = sys_now();
    settle(now, engine.hurry);
    uint64_t flush_due =
        output_flush(engine.output, engine.hurry ? FLUSH_HURRY : FLUSH_DUE, now, engine.process_cpu);
    /* After a long pause, new code has used up most of its time: one more look, then it is written. */
    engine.hurry =
        late && !engine.hurry &&
        (engine.settle_due != NEVER || interval.yield.most >= CHANGE_BIRTH || interval.yield.claimed_bytes);
    if (interval.yield.most < CHANGE_BIRTH && !interval.yield.claimed_bytes)
        heap_trim();
    interval.found = engine.found;
    engine.found = (struct range){0, 0};
    struct appointment next = pace_next(&engine.pace, now, interval);
    due = MIN(due, MIN(flush_due, engine.settle_due));
    next.latest = MIN(next.latest, engine.hurry ? now + 10 * MILLISECOND : MAX(due, now + SOONEST_ERRAND));
    next.earliest = MIN(next.earliest, next.latest);
    return next;
}

void engine_last_look(bool exiting)
{
    if (!get_ready())
        return;
    peek_prepare(); /* the host may have closed our descriptor */
    struct interval interval = measure();
    watcher_survey(engine.watcher, interval.host_cpu, true);
    parts_poll(sys_now(), true);
    /* A host cannot have filled more memory than it had the time to. */
    watcher_look_closely(engine.watcher, ALL_ADDRESSES, MILLISECOND + engine.host_cpu);
    settle(sys_now(), true);
    output_flush(engine.output, exiting ? FLUSH_EXIT : FLUSH_ALL, sys_now(), engine.process_cpu);
    if (has_files)
        log_stats("%lu functions found and %lu claimed, in %lu looks that saw %lu changed pages; %lu us of "
                  "CPU time",
                  engine.count.functions, engine.count.claims, engine.count.looks, engine.count.pages,
                  (engine.lasting ? sys_clock(CLOCK_THREAD_CPUTIME_ID) : 0) / MICROSECOND);
}

void engine_forked(void)
{
    engine_release();
    if (engine.watcher) {
        output_forked(engine.output);
        if (settings.output != OUTPUT_JITDUMP)
            watcher_announce(engine.watcher);
    }
    engine.forked = has_files || engine.forked ? sys_now() : 0;
    engine.process_cpu = engine.host_cpu = 0;
    engine.pace = (struct pace){0};
    memset(&engine.count, 0, sizeof engine.count);
    has_files = false;
}

void engine_abandon(void)
{
    heap_abandon();
    files_abandon();
    peek_abandon();
    engine = (struct engine){0};
    has_files = false;
}
