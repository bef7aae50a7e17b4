/* Keeps the regions true to the host's memory, from the hooks' events. */
#include "capture/watcher/state.h"
#include "os/log.h"
#include "os/sys.h"

#include <sys/mman.h>

#define RESCUE_PATIENCE (20 * MILLISECOND) /* the host is waiting */

struct watcher *watcher_open(struct tracker *tracker, struct watcher_sink sink)
{
    struct watcher *watcher = mem_zalloc(sizeof *watcher);
    if (!watcher)
        return NULL;
    watcher->tracker = tracker;
    watcher->sink = sink;
    watcher->fresh.credit = 60 * SECOND; /* as much as it may save up */
    return watcher;
}

void watcher_acquire(struct watcher *watcher, bool lasting)
{
    kernel_open(&watcher->kernel);
    if (!lasting || !watcher->kernel.pagemap || watcher->kernel.userfaults || watcher->gave_way ||
        settings.watch == WATCH_POLL)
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

static int refresh_atlas(struct watcher *watcher)
{
    watcher->atlas_stamp = sys_now();
    return atlas_refresh(&watcher->atlas);
}

void watcher_forget(struct watcher *watcher, struct range range)
{
    for (struct region region; regions_next(&watcher->regions, &range, &region);) {
        /* The host may go on to use the mapping for something else. */
        if (region.state & REGION_TRACKED)
            kernel_untrack(&watcher->kernel, region.range);
        watcher->sink.gone(region.range);
        pages_forget(&watcher->chunks, region.range);
        regions_remove(&watcher->regions, region.range);
    }
}

void watcher_report_hidden(struct watcher *watcher, struct region region, uint64_t stamp, uint64_t cpu)
{
    if (region.state & REGION_HIDING)
        watcher->sink.hidden(regions_merged(&watcher->regions, region), stamp, cpu);
}

static void add_hooked(struct watcher *watcher, struct region region, const struct event *event)
{
    if (region.range.start >= region.range.end || (region.state & REGION_NONE))
        return;
    region.state |= REGION_UNSEEN;
    regions_add(&watcher->regions, region, event->stamp, event->caller);
    watcher_report_hidden(watcher, region, event->stamp, event->cpu);
}

/* Adds `range`, which an event brought. What is gone again by now is taken for what the hook could tell. */
static void add_new(struct watcher *watcher, struct range range, const struct event *event)
{
    bool remapped = event->flags == EVENT_REMAPPED, mapped = event->kind == EVENT_MAPPED && !remapped;
    bool plain = mapped && (event->flags & (MAP_ANONYMOUS | MAP_SHARED | MAP_HUGETLB)) == MAP_ANONYMOUS;
    unsigned prot = event->prot & REGION_PROT, assumed = prot;
    if (mapped && (event->flags & MAP_SHARED))
        assumed |= REGION_SHARED | REGION_FILE | REGION_HIDING;
    if (!plain && watcher->atlas_stamp < event->stamp)
        refresh_atlas(watcher);
    for (struct mapping mapping; !plain && range.start < range.end &&
                                 atlas_find(&watcher->atlas, range.start, 0, &mapping) &&
                                 mapping.range.start < range.end;) {
        if (!remapped)
            mapping.prot = (int)prot;
        struct region region = {range_clip(mapping.range, range), regions_classify(&watcher->atlas, mapping)};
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
    watcher_report_hidden(watcher, region, event->stamp, event->cpu);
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
    struct range rest = {event->range.start, event->range.start + event->size};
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
            watcher_forget(watcher, event->range);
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
        watcher_forget(watcher, event->range);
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

void watcher_announce(struct watcher *watcher)
{
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    bool any = false;
    rangemap_each (entry, &watcher->regions.state, ALL_ADDRESSES)
        any |= (entry->number & (REGION_PROT | REGION_HIDING)) == (unsigned)all;
    if (!any || refresh_atlas(watcher))
        return;
    /* perf hears of a change only. Writable memory is readable anyway, so this one alters nothing. */
    for (struct mapping mapping = {0}; atlas_find(&watcher->atlas, mapping.range.end, all, &mapping);)
        if (!mapping.inode && rangemap_overlap(&watcher->regions.state, mapping.range) &&
            !sys(SYS_mprotect, mapping.range.start, range_size(mapping.range), all & ~PROT_READ))
            sys_raw(SYS_mprotect, (long)mapping.range.start, (long)range_size(mapping.range), all, 0, 0, 0);
}

void watcher_ignore(struct watcher *watcher, struct range range)
{
    uint64_t page = sys_page_size();
    regions_change(&watcher->regions,
                   (struct range){align_up(range.start, page), align_down(range.end, page)}, 0,
                   REGION_SCRATCH);
}

void watcher_expect_claims(struct watcher *watcher, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&watcher->regions.state, address);
    if (entry && !(entry->number & REGION_CLAIMED))
        regions_change(&watcher->regions,
                       regions_merged(&watcher->regions, (struct region){entry->range, entry->number}), 0,
                       REGION_CLAIMED);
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

const char *watcher_file_name(struct watcher *watcher, uint64_t address)
{
    struct mapping mapping;
    bool is_file = !refresh_atlas(watcher) && atlas_find(&watcher->atlas, address, 0, &mapping) &&
                   mapping.range.start <= address && !mapping.shared && mapping.path[0] == '/' &&
                   strncmp(mapping.path, "/memfd:", strlen("/memfd:")) != 0;
    return is_file ? strrchr(mapping.path, '/') + 1 : "";
}
