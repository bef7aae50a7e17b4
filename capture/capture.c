/* Owns one of each stage, passes results from one to the next, and decides when to scan. */
#include "capture/capture.h"

#include "capture/native/symbols.h"
#include "capture/packed_symbol.h"
#include "capture/scan_interval.h"
#include "capture/sources/gdb.h"
#include "capture/sources/host_dump.h"
#include "capture/sources/host_map.h"
#include "os/log.h"
#include "os/machine.h"
#include "rangemap.h"

#include <fcntl.h>
#include <sys/mman.h>

/* Timeouts run out one after another while code is being generated, and must not bring a scan each. */
#define SOONEST_FLUSH (30 * MILLISECOND)
/* How long the first scan waits for a runtime that is about to name its code. A JVM takes 50 to 150 ms. */
#define REPORTS_TIMEOUT (170 * MILLISECOND)

/* Every tenth waking is a scan in any case: it also asks the sources of names, and rescans the mappings. */
enum { MOST_SKIPPED_SCANS = 9 };

/* What the last scan left to the next waking. */
struct scan_plan {
    struct scan_interval interval;
    struct next_scan next;
    uint64_t woken, pause; /* when the watcher last had its say, and how long it may be left alone */
    uint64_t process_cpu, own_cpu, host_cpu;
    struct range found; /* holds the functions found since */
    unsigned skips;     /* how many scans in a row watcher_is_still may still stand in for */
    bool hurry, brought_code;
    uint64_t scans, pages, functions, reports; /* so far */
};

struct capture {
    struct capture_setup setup;
    struct decoder *decoder;
    struct tracker *tracker;
    struct watcher *watcher;
    struct output_state *output;
    struct native_symbols *symbols;
    struct generators generators;
    struct gdb_source gdb;
    struct host_map host_map;
    struct host_dumps host_dumps;
    struct lookups lookups;
    struct scan_plan plan;
    struct bytes payload;
    uint64_t opened, settled, settle_due; /* the last two are the tracker's */
    bool off, has_files, inherits_files, lasting, unsettled, is_inheriting;
};

static uint64_t now_of(const struct capture *capture)
{
    return target_now(capture->setup.target);
}

static void start_files(struct capture *capture)
{
    if (capture->has_files || capture->off)
        return;
    capture->off = !output_start(capture->output, capture->setup.started ?: now_of(capture));
    capture->has_files = true;
}

static void settle(struct capture *capture, uint64_t now, bool final)
{
    capture->settled = MAX(capture->settled, now);
    capture->settle_due = tracker_settle(capture->tracker, capture->settled, final);
    capture->unsettled = false;
}

static void take_function(void *context, const struct found *found)
{
    struct capture *capture = context;
    if (capture->is_inheriting)
        return;
    start_files(capture);
    struct range range = code_range(found->body.parts[0]);
    range_widen(&capture->plan.found, range);
    capture->plan.functions++;
    lookups_add(&capture->lookups, range);
    uint64_t generator = watcher_generator(capture->watcher, range.start);
    output_found(capture->output, found, generators_origin(&capture->generators, generator));
}

static size_t read_fixed(void *context, uint64_t address, void *out, size_t size)
{
    return target_read(((struct capture *)context)->setup.target, address, out, size);
}

static void take_unhooked(void *context)
{
    start_files(context);
}

static void take_marker(void *context, const char *path)
{
    struct capture *capture = context;
    capture->host_dumps.expected |= !output_owns_dump(capture->output, path);
}

/* Only perf inject lets a mapping hide records. */
static void take_hidden(void *context, struct range range, uint64_t stamp, uint64_t cpu)
{
    struct capture *capture = context;
    if (!capture->setup.settings->recorder[0])
        output_hidden(capture->output, range, stamp, cpu);
}

static void take_gone(void *context, struct range range)
{
    struct capture *capture = context;
    if (tracker_has_code(capture->tracker, range)) {
        settle(capture, capture->settled, true);
        output_forget(capture->output, range);
    }
    tracker_forget(capture->tracker, range);
    lookups_forget(&capture->lookups, range);
}

static void apply_symbol(struct capture *capture, const struct reported_symbol *symbol, uint64_t posted)
{
    struct code code = {symbol->range.start, symbol->code, range_size(symbol->range)};
    if (symbol->is_scratch) {
        watcher_ignore(capture->watcher, symbol->range);
        return;
    }
    bool is_fed = symbol->is_fixed ? !tracker_add_fixed(capture->tracker, symbol->range)
                                   : watcher_feed(capture->watcher, code, symbol->stamp ?: posted);
    /* Code that has just been unmapped is still in the tracker's shadow. */
    if (!is_fed && !tracker_has_code(capture->tracker, symbol->range))
        return;
    if (symbol->is_one_of_all)
        watcher_expect_reports(capture->watcher, symbol->range.start);
    start_files(capture);
    capture->plan.reports++;
    output_report(capture->output, symbol);
}

static void take_symbol(void *context, const struct reported_symbol *symbol)
{
    apply_symbol(context, symbol, 0);
}

/* In their files, runtimes also list code in loaded objects, which perf names by itself. */
static void take_listed_symbol(void *context, const struct reported_symbol *symbol)
{
    struct capture *capture = context;
    if (is_function_range(symbol->range) && !symbols_is_native(capture->symbols, symbol->range.start))
        apply_symbol(capture, symbol, 0);
}

static void poll_sources(struct capture *capture, bool last)
{
    const struct capture_setup *setup = &capture->setup;
    const char *names = setup->settings->names;
    struct symbol_sink listed = {capture, take_listed_symbol};
    symbols_doubt(capture->symbols);
    if (names_allow(names, "gdb"))
        gdb_source_poll(&capture->gdb, now_of(capture), last);
    if (setup->ring->telling == TELLING_NOW)
        return;
    if (names_allow(names, "perfmap"))
        host_map_poll(&capture->host_map, capture->output, listed);
    if (names_allow(names, "jitdump"))
        host_dumps_poll(&capture->host_dumps, setup->target, capture->output, last, listed);
}

static void look_up_found(struct capture *capture)
{
    lookups_ask(&capture->lookups, capture->setup.target, (struct symbol_sink){capture, take_symbol});
}

/* Returns whether there is no image left to list. */
static bool list_image(struct capture *capture)
{
    struct capture_setup *setup = &capture->setup;
    if (setup->list_image && setup->list_image(setup->target, (struct symbol_sink){capture, take_symbol}))
        setup->list_image = NULL;
    return !setup->list_image;
}

struct capture *capture_open(const struct capture_setup *setup)
{
    struct capture *capture = mem_zalloc(sizeof *capture);
    if (!capture)
        return NULL;
    struct symbol_sink sink = {capture, take_symbol};
    capture->setup = *setup;
    capture->opened = now_of(capture);
    capture->host_dumps.reads_ours = setup->is_attached;
    capture->lookups.look_up = setup->look_up;
    capture->gdb = (struct gdb_source){{setup->target, setup->parse_gdb_entry, sink, false},
                                       setup->ring,
                                       .generators = &capture->generators};
    capture->decoder = decoder_open(HOST_MACHINE);
    capture->tracker =
        tracker_open(capture->decoder, (struct tracker_sink){capture, take_function, read_fixed});
    if (capture->tracker)
        capture->symbols = symbols_open(setup->target, capture->tracker, setup->ring, &capture->generators);
    if (capture->symbols)
        capture->output = output_open(&(struct output_setup){setup->target, setup->settings, capture->decoder,
                                                             capture->tracker,
                                                             symbols_surroundings(capture->symbols), sink});
    if (capture->output)
        capture->watcher = watcher_open(
            &(struct watcher_setup){setup->target,
                                    setup->ring,
                                    setup->settings,
                                    capture->tracker,
                                    {capture, take_unhooked, take_marker, take_hidden, take_gone},
                                    setup->defers});
    if (capture->watcher)
        return capture;
    capture_close(capture);
    return NULL;
}

void capture_close(struct capture *capture)
{
    if (!capture)
        return;
    gdb_source_free(&capture->gdb);
    host_map_free(&capture->host_map);
    host_dumps_free(&capture->host_dumps);
    lookups_free(&capture->lookups);
    watcher_close(capture->watcher);
    output_close(capture->output);
    symbols_close(capture->symbols);
    tracker_close(capture->tracker);
    decoder_close(capture->decoder);
    vec_free(&capture->payload);
    mem_free(capture);
}

/* A copy with a NUL behind it, since the host may write to the ring at any time. NULL when memory is short.
 */
static const char *copy_payload(struct capture *capture, const struct event *event)
{
    capture->payload.count = 0;
    bool copied =
        !vec_append(&capture->payload, event->payload, event->size) && !vec_push(&capture->payload, 0);
    return copied ? (const char *)capture->payload.items : NULL;
}

static void yield_path(struct capture *capture, const struct event *event, const char *path)
{
    struct target *target = capture->setup.target;
    struct bytes absolute = {0};
    target->uid = event->prot;
    int error = *path == '/'               ? target_root(target, &absolute)
                : event->flags == AT_FDCWD ? bytes_printf(&absolute, "%s/cwd/", target->proc)
                                           : bytes_printf(&absolute, "%s/fd/%d/", target->proc, event->flags);
    if (!error && !bytes_printf(&absolute, "%s", path))
        output_yield(capture->output, (char *)absolute.items);
    vec_free(&absolute);
    capture->host_dumps.expected |= strstr(path, ".dump") != NULL;
}

/* The host may have listed code in a file since the last scan, and unmapped it, as CPython does at its end.
 * If the addresses are in use again, what the file says may be about the new code, and must wait. */
static void poll_before_forgetting(struct capture *capture, struct range range)
{
    uint8_t now[256], before[sizeof now];
    if (!tracker_has_code(capture->tracker, range))
        return;
    tracker_read(capture->tracker, (struct range){range.start, range.start + sizeof before}, before);
    if (target_read_all(capture->setup.target, range.start, now, sizeof now) &&
        memcmp(now, before, sizeof now) != 0)
        return;
    poll_sources(capture, false);
    settle(capture, capture->settled, true);
    look_up_found(capture);
}

static void handle_text(struct capture *capture, const struct event *event)
{
    struct reported_symbol symbol;
    const char *payload = copy_payload(capture, event);
    if (!payload)
        return;
    if (event->kind == EVENT_YIELD) {
        yield_path(capture, event, payload);
    } else if (event->kind == EVENT_SYMBOL && symbol_unpack(payload, event->size, &symbol)) {
        apply_symbol(capture, &symbol, event->stamp);
    } else if (event->kind == EVENT_NOTE && strlen(payload) < event->size) {
        start_files(capture);
        output_note(capture->output, event->stamp, payload, event->size);
    }
}

void capture_handle(struct capture *capture, const struct event *event)
{
    if (capture->off)
        return;
    /* The copies before a flip are a scan of their own: the new code in them has exact edges. */
    if (capture->unsettled && event->kind != EVENT_COPY)
        settle(capture, event->stamp, false);
    if ((event->kind == EVENT_MAPPED || event->kind == EVENT_PROTECTED) && (event->prot & PROT_EXEC))
        generators_note(&capture->generators, capture->watcher, event);

    if (event->kind == EVENT_START)
        start_files(capture);
    else if (event->kind == EVENT_SYMBOL || event->kind == EVENT_NOTE || event->kind == EVENT_YIELD)
        handle_text(capture, event);
    else if (event->kind == EVENT_RESCAN)
        watcher_rescan_mappings(capture->watcher, 0, true);
    else if (event->kind == EVENT_GONE)
        poll_before_forgetting(capture, event->range);
    watcher_handle(capture->watcher, event);
    capture->unsettled |= event->kind == EVENT_COPY || event->kind == EVENT_RESCUE;
    capture->plan.skips = 0;
}

static struct activity measure(struct capture *capture)
{
    struct target *target = capture->setup.target;
    struct scan_plan *plan = &capture->plan;
    uint64_t process = MAX(target_clock(target, TARGET_CPU_TIME), plan->process_cpu);
    uint64_t own = capture->lasting ? target_clock(target, TARGET_OWN_TIME) : plan->own_cpu;
    struct activity activity = {.own_cpu = own - MIN(plan->own_cpu, own),
                                .host_cpu = process - plan->process_cpu};
    if (target->is_self)
        activity.host_cpu -= MIN(activity.own_cpu, activity.host_cpu);
    plan->process_cpu = process;
    plan->own_cpu = own;
    plan->host_cpu += activity.host_cpu;
    if (capture->inherits_files && plan->host_cpu > CHILD_GRACE)
        start_files(capture);
    return activity;
}

static struct next_scan no_later_than(struct next_scan next, uint64_t latest)
{
    return (struct next_scan){MIN(next.earliest, latest), MIN(next.latest, latest)};
}

/* The next scan, or a flush before it. */
static struct next_scan next_waking(const struct capture *capture, uint64_t now, uint64_t flush_due)
{
    return no_later_than(capture->plan.next, MAX(MIN(flush_due, capture->settle_due), now + SOONEST_FLUSH));
}

/* Whether nothing but a write to code memory could bring work. Hint files grow with no help of the host's. */
static bool is_at_rest(const struct capture *capture, struct activity activity, uint64_t flush_due)
{
    return !activity.yield.pages && !activity.yield.reported_bytes && !activity.waiting &&
           MIN(flush_due, capture->settle_due) == NEVER && capture->plan.pause >= LONGEST_SCAN_INTERVAL &&
           capture->has_files && !*capture->setup.settings->hints;
}

static struct next_scan scan(struct capture *capture, uint64_t now)
{
    struct scan_plan *plan = &capture->plan;
    struct activity activity = measure(capture);
    bool late = plan->woken && now - plan->woken > LONGEST_SCAN_INTERVAL + LONGEST_SCAN_INTERVAL / 4;

    watcher_rescan_mappings(capture->watcher, activity.host_cpu, false);
    activity.waiting = watcher_scan(capture->watcher, activity.host_cpu);
    /* After the reading: what a runtime has listed by now then need not be cut into functions. */
    if (capture->has_files || capture_has_code_in(capture, ALL_ADDRESSES))
        poll_sources(capture, false);
    activity.yield = watcher_take_yield(capture->watcher);
    plan->scans++;
    plan->pages += activity.yield.pages;

    plan->woken = now = now_of(capture);
    settle(capture, now, plan->hurry);
    look_up_found(capture);
    lookups_end_scan(&capture->lookups);
    uint64_t flush_due =
        output_flush(capture->output, plan->hurry ? FLUSH_HURRY : FLUSH_DUE, now, plan->process_cpu);
    plan->brought_code = activity.yield.most >= CHANGE_NEW_CODE || activity.yield.reported_bytes;

    activity.found = plan->found;
    plan->found = (struct range){0, 0};
    plan->next = scan_interval_next(&plan->interval, now, activity);
    plan->pause = plan->next.latest - now;
    plan->skips = is_at_rest(capture, activity, flush_due) ? MOST_SKIPPED_SCANS : 0;
    /* After a long pause, new code has used up most of its time: one more scan, then it is written. */
    plan->hurry = late && !plan->hurry && (capture->settle_due != NEVER || plan->brought_code);
    if (plan->hurry)
        plan->next = no_later_than(plan->next, now + 10 * MILLISECOND);
    return next_waking(capture, now, flush_due);
}

struct next_scan capture_step(struct capture *capture)
{
    struct scan_plan *plan = &capture->plan;
    uint64_t now = now_of(capture);
    if (capture->off)
        return (struct next_scan){now + SECOND, now + SECOND};
    bool expects_names = !list_image(capture) || capture->setup.ring->telling == TELLING_SOON;
    if (now < capture->opened + REPORTS_TIMEOUT && expects_names)
        return (struct next_scan){now + SOONEST_FLUSH, now + SOONEST_FLUSH};
    if (now < MIN(plan->next.earliest, capture->settle_due))
        return next_waking(capture, now,
                           output_flush(capture->output, FLUSH_BETWEEN, now, plan->process_cpu));
    if (!plan->skips || !watcher_is_still(capture->watcher))
        return scan(capture, now);
    plan->skips--;
    plan->woken = now;
    return plan->next = (struct next_scan){now, now + plan->pause};
}

void capture_last_scan(struct capture *capture, bool exiting)
{
    const struct scan_plan *plan = &capture->plan;
    if (capture->off)
        return;
    struct activity activity = measure(capture);
    watcher_rescan_mappings(capture->watcher, activity.host_cpu, true);
    list_image(capture);
    if (capture->has_files || capture_has_code_in(capture, ALL_ADDRESSES))
        poll_sources(capture, true);
    /* A host cannot have filled more memory than it had the time to. */
    watcher_scan_closely(capture->watcher, ALL_ADDRESSES, MILLISECOND + plan->host_cpu, false);
    settle(capture, now_of(capture), true);
    look_up_found(capture);
    output_flush(capture->output, exiting ? FLUSH_EXIT : FLUSH_ALL, now_of(capture), plan->process_cpu);

    if (capture->has_files)
        log_stats("%lu functions found and %lu reported, in %lu scans that saw %lu changed pages; %lu us of "
                  "CPU time",
                  plan->functions, plan->reports, plan->scans, plan->pages,
                  (capture->lasting ? target_clock(capture->setup.target, TARGET_OWN_TIME) : 0) /
                      MICROSECOND);
}

void capture_set_lasting(struct capture *capture, bool lasting)
{
    capture->lasting = lasting;
    capture->plan.own_cpu = 0; /* the thread's clock is new */
    (lasting ? watcher_start_tracking : watcher_stop_tracking)(capture->watcher);
}

void capture_want(struct capture *capture, uint64_t address)
{
    if (!capture->off)
        watcher_want(capture->watcher, address);
}

bool capture_has_deferred(const struct capture *capture)
{
    return watcher_has_deferred(capture->watcher);
}

struct range capture_wanted_span(const struct capture *capture)
{
    return capture->setup.ring->telling == TELLING_NOW ? (struct range){0, 0}
                                                       : watcher_span(capture->watcher);
}

void capture_forked(struct capture *capture, uint64_t stamp)
{
    capture_set_lasting(capture, false);
    output_forked(capture->output);
    host_map_free(&capture->host_map);
    host_dumps_free(&capture->host_dumps);
    capture->inherits_files |= capture->has_files;
    capture->has_files = false;
    capture->setup.started = stamp;
    capture->plan = (struct scan_plan){0};
}

void capture_inherit(struct capture *child, const struct capture *parent)
{
    uint64_t forked = child->setup.started;
    child->is_inheriting = true;
    child->generators = parent->generators;
    watcher_inherit(child->watcher, parent->watcher, forked);
    output_inherit(child->output, parent->output, forked);
    settle(child, forked, true);
    child->is_inheriting = false;
    child->inherits_files = parent->has_files || parent->inherits_files;
}

void capture_stop(struct capture *capture)
{
    capture->off = true;
    capture_set_lasting(capture, false);
    output_forked(capture->output);
}

bool capture_is_on(const struct capture *capture)
{
    return !capture->off;
}

bool capture_has_files(const struct capture *capture)
{
    return capture->has_files;
}

bool capture_has_code_in(const struct capture *capture, struct range range)
{
    return watcher_has_region(capture->watcher, range);
}

bool capture_is_busy(const struct capture *capture)
{
    return capture->plan.brought_code;
}
