/* Keeps the regions true to the host's memory, from the hooks' events and from /proc/self/maps. */
#include "preload/hooks/code_pages.h"
#include "preload/log.h"
#include "preload/os/sys.h"
#include "preload/watcher/state.h"

#include <sys/mman.h>
#include <time.h>

#define RESCUE_PATIENCE (20 * MILLISECOND) /* the host is waiting */

struct watcher *watcher_open(struct tracker *tracker, struct watcher_sink sink)
{
    struct watcher *watcher = mem_zalloc(sizeof *watcher);
    if (watcher)
        *watcher = (struct watcher){.tracker = tracker, .sink = sink, .fresh.credit = 60 * SECOND};
    return watcher;
}

void watcher_acquire(struct watcher *watcher, bool lasting)
{
    kernel_open(&watcher->kernel);
    if (!lasting || watcher->kernel.userfaults || watcher->gave_way || settings.watch == WATCH_POLL)
        return;
    int error = kernel_start_tracking(&watcher->kernel);
    if (error) {
        watcher->gave_way = true;
        log_line(settings.watch == WATCH_UFFD ? LOG_WARN : LOG_DEBUG,
                 "polling, since userfaultfd with PAGEMAP_SCAN is not available: %E", error);
    }
}

void watcher_release(struct watcher *watcher)
{
    sweep_stop_tracking(watcher);
}

static int read_maps(struct watcher *watcher)
{
    watcher->maps_stamp = sys_now();
    int error = maps_read(&watcher->maps);
    if (error)
        watcher->maps.mappings.count = 0;
    return error;
}

static void forget(struct watcher *watcher, struct range range)
{
    for (struct region region; regions_next(&watcher->regions, &range, &region);) {
        /* The host may go on to use the mapping for something else. */
        if (region.state & REGION_TRACKED)
            kernel_untrack(&watcher->kernel, region.range);
        watcher->sink.gone(watcher->sink.context, region.range);
        pages_forget(&watcher->chunks, region.range);
        regions_remove(&watcher->regions, region.range);
    }
}

static void report_hidden(struct watcher *watcher, struct region region, uint64_t stamp, uint64_t cpu)
{
    if (region.state & REGION_HIDING)
        watcher->sink.hidden(watcher->sink.context, regions_merged(&watcher->regions, region), stamp, cpu);
}

static void add_hooked(struct watcher *watcher, struct region region, const struct event *event)
{
    if (region.range.start >= region.range.end || (region.state & REGION_NONE))
        return;
    region.state |= REGION_UNSEEN;
    regions_add(&watcher->regions, region, event->stamp, event->caller);
    report_hidden(watcher, region, event->stamp, event->cpu);
}

/* Adds `range`, which an event brought. What is gone again by now is taken for what the hook could tell. */
static void add_new(struct watcher *watcher, struct range range, const struct event *event)
{
    bool remapped = event->flags == EVENT_REMAPPED, mapped = event->kind == EVENT_MAPPED && !remapped;
    bool plain = mapped && (event->flags & (MAP_ANONYMOUS | MAP_SHARED | MAP_HUGETLB)) == MAP_ANONYMOUS;
    unsigned prot = event->prot & REGION_PROT, assumed = prot;
    if (mapped && (event->flags & MAP_SHARED))
        assumed |= REGION_SHARED | REGION_FILE | REGION_HIDING;
    if (!plain && watcher->maps_stamp < event->stamp)
        read_maps(watcher);
    for (size_t i = 0; !plain && i < watcher->maps.mappings.count; i++) {
        struct mapping mapping = watcher->maps.mappings.items[i];
        if (!range_overlaps(mapping.range, range))
            continue;
        if (!remapped)
            mapping.prot = (int)prot;
        struct region region = {range_clip(mapping.range, range), regions_classify(&watcher->maps, &mapping)};
        add_hooked(watcher, (struct region){{range.start, region.range.start}, assumed}, event);
        add_hooked(watcher, region, event);
        range.start = region.range.end;
    }
    add_hooked(watcher, (struct region){range, assumed}, event);
}

static void suspect_known(struct watcher *watcher, struct range range, uint64_t since)
{
    for (struct slice slice; pages_next(&watcher->chunks, &range, &slice);) {
        slice.mask &= slice.chunk->resident;
        pages_suspect(slice, since);
    }
}

static void flip_to_code(struct watcher *watcher, struct region region, const struct event *event)
{
    const unsigned open = PROT_WRITE | PROT_EXEC, prot = event->prot & REGION_PROT;
    if ((region.state & REGION_PROT) == prot && !(region.state & REGION_UNHOOKED))
        return;
    /* What is new here cannot have run before now, unless an earlier flip is still unseen. */
    bool fresh = (region.state & open) != open && !(region.state & (REGION_UNSEEN | REGION_UNHOOKED));
    if (fresh)
        regions_set_since(&watcher->regions, region.range, event->stamp);
    if (!(region.state & REGION_TRACKED))
        suspect_known(watcher, region.range, fresh ? event->stamp : 0);
    regions_change(&watcher->regions, region.range, REGION_PROT | REGION_UNHOOKED, prot | REGION_UNSEEN);
    region.state = (region.state & ~REGION_PROT) | prot;
    report_hidden(watcher, region, event->stamp, event->cpu);
}

static void take_code(struct watcher *watcher, const struct event *event)
{
    struct range rest = event->range;
    for (struct region region; regions_next(&watcher->regions, &rest, &region);)
        flip_to_code(watcher, region, event);
    rest = event->range;
    for (struct range gap; regions_next_gap(&watcher->regions, &rest, &gap);)
        add_new(watcher, gap, event);
}

static void take_copy(struct watcher *watcher, const struct event *event)
{
    struct range rest = event->range;
    for (struct region region; regions_next(&watcher->regions, &rest, &region);) {
        if (!(region.state & (PROT_EXEC | REGION_UNSEEN)))
            continue;
        if (region.state & REGION_TRACKED)
            sweep_suspect(watcher, region.range);
        else
            sweep_resident(watcher, region.range);
        const uint8_t *bytes = (uint8_t *)event_payload(event) + (region.range.start - event->range.start);
        read_copy(watcher, (struct code){region.range.start, bytes, range_size(region.range)}, event->stamp);
    }
}

void watcher_handle(struct watcher *watcher, const struct event *event)
{
    switch (event->kind) {
    case EVENT_MAPPED:
        if (event->flags != EVENT_REMAPPED)
            forget(watcher, event->range);
        regions_change(&watcher->regions, event->range, REGION_UNTRACKABLE, 0);
        take_code(watcher, event);
        break;
    case EVENT_PROTECTED:
        if (event->prot & PROT_EXEC)
            take_code(watcher, event);
        else
            regions_change(&watcher->regions, event->range,
                           REGION_PROT | REGION_UNHOOKED | (event->saved ? REGION_UNSEEN : 0),
                           event->prot & REGION_PROT);
        break;
    case EVENT_GONE:
        forget(watcher, event->range);
        break;
    case EVENT_COPY:
        take_copy(watcher, event);
        break;
    case EVENT_UNTRACK:
        watcher_look_closely(watcher, event->range, RESCUE_PATIENCE);
        sweep_untrack(watcher, event->range);
        break;
    case EVENT_RESCUE:
        watcher_look_closely(watcher, event->range, RESCUE_PATIENCE);
        break;
    case EVENT_GIVE_WAY:
        watcher->gave_way = true;
        sweep_stop_tracking(watcher);
        break;
    default:
        break;
    }
}

static void add_unhooked(struct watcher *watcher, const struct mapping *mapping)
{
    struct range rest = mapping->range;
    for (struct range gap; regions_next_gap(&watcher->regions, &rest, &gap);) {
        struct region region = {gap, regions_classify(&watcher->maps, mapping)};
        if (region.state == REGION_NONE || regions_is_stack(&watcher->maps, mapping))
            return;
        log_debug("found code memory at %lx-%lx with no hook", gap.start, gap.end);
        watcher->sink.found(watcher->sink.context);
        region.state |= REGION_UNHOOKED | REGION_UNSEEN;
        code_pages_add(gap);
        regions_add(&watcher->regions, region, watcher->survey_stamp, 0);
        report_hidden(watcher, region, sys_now(), sys_clock(CLOCK_PROCESS_CPUTIME_ID));
    }
}

/* Memory that flips with no hook stays executable to us, or we would only see it by luck. */
static void correct_protection(struct watcher *watcher, const struct mapping *mapping)
{
    struct range rest = mapping->range;
    for (struct region region; regions_next(&watcher->regions, &rest, &region);) {
        if ((region.state & REGION_PROT) == (unsigned)mapping->prot)
            continue;
        if (mapping->prot == PROT_NONE)
            forget(watcher, region.range);
        else if ((region.state | mapping->prot) & PROT_EXEC)
            regions_change(&watcher->regions, region.range, REGION_PROT,
                           mapping->prot | PROT_EXEC | REGION_UNHOOKED);
    }
}

int watcher_survey(struct watcher *watcher, bool (*trusted)(void))
{
    int error = read_maps(watcher);
    if (error || !trusted())
        return error ?: -EAGAIN;
    uint64_t reached = 0;
    vec_each (mapping, &watcher->maps.mappings) {
        forget(watcher, (struct range){reached, mapping->range.start});
        reached = mapping->range.end;
        correct_protection(watcher, mapping);
        if (mapping->prot & PROT_EXEC)
            add_unhooked(watcher, mapping);
    }
    watcher->survey_stamp = watcher->maps_stamp;
    return 0;
}

bool watcher_has_unhooked(const struct watcher *watcher)
{
    rangemap_each (entry, &watcher->regions.state, ALL_ADDRESSES)
        if (entry->number & REGION_UNHOOKED)
            return true;
    return false;
}

void watcher_announce(struct watcher *watcher)
{
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    bool any = false;
    rangemap_each (entry, &watcher->regions.state, ALL_ADDRESSES)
        any |= (entry->number & (REGION_PROT | REGION_HIDING)) == (unsigned)all;
    if (!any || read_maps(watcher))
        return;
    /* perf hears of a change only. Writable memory is readable anyway, so this one alters nothing. */
    vec_each (mapping, &watcher->maps.mappings)
        if (mapping->prot == all && !*mapping->path &&
            rangemap_overlap(&watcher->regions.state, mapping->range) &&
            !sys(SYS_mprotect, mapping->range.start, range_size(mapping->range), all & ~PROT_READ))
            sys_raw(SYS_mprotect, (long)mapping->range.start, (long)range_size(mapping->range), all, 0, 0, 0);
}

struct yield watcher_take_yield(struct watcher *watcher)
{
    struct yield yield = watcher->yield;
    watcher->yield = (struct yield){0};
    return yield;
}

uint64_t watcher_maker(const struct watcher *watcher, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&watcher->regions.makers, address);
    return entry ? entry->number : 0;
}
