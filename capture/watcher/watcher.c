/* Keeps the regions true to the host's memory, from the hooks' events. */
#include "capture/watcher/rescan.h"
#include "capture/watcher/scan.h"
#include "os/log.h"
#include "os/sys.h"

#include <sys/mman.h>

#define RESCUE_TIMEOUT (20 * MILLISECOND) /* the host is waiting */

struct watcher {
    struct code_memory memory;
    struct page_reader reader;
    struct page_scan scan;
    struct mapping_rescan rescan;
    uint64_t mappings_stamp; /* when the target last refreshed them for an event */
    bool gave_way;           /* there is to be no userfaultfd */
};

struct watcher *watcher_open(const struct watcher_setup *setup)
{
    struct watcher *watcher = mem_zalloc(sizeof *watcher);
    if (!watcher)
        return NULL;
    watcher->memory = (struct code_memory){setup->target, setup->ring, setup->settings, .sink = setup->sink};
    watcher->rescan.memory = watcher->reader.memory = &watcher->memory;
    watcher->reader.tracker = setup->tracker;
    watcher->scan = (struct page_scan){&watcher->memory, &watcher->reader, .defers = setup->defers};
    watcher->scan.fresh.credit = 60 * SECOND; /* as much as it may save up */
    return watcher;
}

void watcher_close(struct watcher *watcher)
{
    if (!watcher)
        return;
    rangemap_each (entry, &watcher->memory.chunks, ALL_ADDRESSES)
        mem_free(entry->pointer);
    rangemap_free(&watcher->memory.chunks);
    regions_free(&watcher->memory.regions);
    mem_free(watcher);
}

static void inherit_chunk(struct watcher *child, const struct watcher *parent, const struct chunk *old,
                          uint64_t stamp)
{
    struct range whole = {old->address, old->address + CHUNK_SIZE};
    struct slice slice;
    if (!(old->code | old->deferred) || !pages_make_next(&child->memory.chunks, &whole, &slice))
        return;
    slice.mask = old->code | old->deferred;
    pages_suspect(slice, stamp);
    slice.chunk->read = slice.chunk->code = old->code;
    slice.chunk->deferred = old->deferred;
    slice.chunk->reported = old->reported;
    pages_each (index, old->code) {
        struct code page = {page_address(old, index), child->reader.batch, TRACKER_PAGE};
        tracker_read(parent->reader.tracker, code_range(page), child->reader.batch);
        tracker_feed(child->reader.tracker, page, stamp);
    }
}

void watcher_inherit(struct watcher *child, const struct watcher *parent, uint64_t stamp)
{
    struct range rest = ALL_ADDRESSES;
    for (struct region region; regions_next(&parent->memory.regions, &rest, &region);) {
        region.state = (region.state & ~(REGION_TRACKED | REGION_UNTRACKABLE)) | REGION_UNSEEN;
        regions_add(&child->memory.regions, region, stamp, watcher_generator(parent, region.range.start));
    }
    rangemap_each (entry, &parent->memory.chunks, ALL_ADDRESSES)
        inherit_chunk(child, parent, entry->pointer, stamp);
    child->rescan.owed = true; /* the parent may have mapped or unmapped since */
}

void watcher_start_tracking(struct watcher *watcher)
{
    if (watcher->memory.is_tracking || watcher->gave_way || watcher->memory.settings->watch == WATCH_POLL)
        return;
    int error = watcher->memory.target->calls->set_tracking(watcher->memory.target, true);
    watcher->memory.is_tracking = !error;
    watcher->gave_way = error;
    /* The lack of /proc has a warning of its own. */
    if (error && error != -ENOENT)
        log_line(watcher->memory.settings->watch == WATCH_UFFD ? LOG_WARN : LOG_DEBUG,
                 "polling, since userfaultfd with PAGEMAP_SCAN is not available: %E", error);
}

void watcher_stop_tracking(struct watcher *watcher)
{
    sweep_stop_tracking(&watcher->memory);
}

static int refresh_mappings(struct watcher *watcher)
{
    watcher->mappings_stamp = target_now(watcher->memory.target);
    return target_refresh_mappings(watcher->memory.target);
}

static void add_hooked(struct watcher *watcher, struct region region, const struct event *event)
{
    if (region.range.start >= region.range.end || (region.state & REGION_NONE))
        return;
    region.state |= REGION_UNSEEN;
    regions_add(&watcher->memory.regions, region, event->stamp, event->caller);
    code_memory_report_hidden(&watcher->memory, region, event->stamp, event->cpu);
}

/* Adds `range`, which an event brought. What is gone again by now is taken for what the hook could tell. */
static void add_new(struct watcher *watcher, struct range range, const struct event *event)
{
    bool remapped = event->flags == EVENT_REMAPPED, mapped = event->kind == EVENT_MAPPED && !remapped;
    bool plain = mapped && (event->flags & (MAP_ANONYMOUS | MAP_SHARED | MAP_HUGETLB)) == MAP_ANONYMOUS;
    unsigned prot = event->prot & REGION_PROT, assumed = prot;
    if (mapped && (event->flags & MAP_SHARED))
        assumed |= REGION_SHARED | REGION_FILE | REGION_HIDING;
    if (!plain && watcher->mappings_stamp < event->stamp)
        refresh_mappings(watcher);
    for (struct mapping mapping; !plain && range.start < range.end &&
                                 target_find_mapping(watcher->memory.target, range.start, 0, &mapping) &&
                                 mapping.range.start < range.end;) {
        if (!remapped)
            mapping.prot = (int)prot;
        struct region region = {range_clip(mapping.range, range),
                                regions_classify(watcher->memory.target, mapping)};
        add_hooked(watcher, (struct region){{range.start, region.range.start}, assumed}, event);
        add_hooked(watcher, region, event);
        range.start = region.range.end;
    }
    add_hooked(watcher, (struct region){range, assumed}, event);
}

static void suspect_known(struct watcher *watcher, struct range range, uint64_t since)
{
    for (struct slice slice; pages_next(&watcher->memory.chunks, &range, &slice);) {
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
        regions_set_since(&watcher->memory.regions, region.range, event->stamp);
    if (!(region.state & REGION_TRACKED))
        suspect_known(watcher, region.range, fresh ? event->stamp : 0);
    regions_change(&watcher->memory.regions, region.range, REGION_PROT | REGION_UNHOOKED,
                   prot | REGION_UNSEEN);
    region.state = (region.state & ~REGION_PROT) | prot;
    code_memory_report_hidden(&watcher->memory, region, event->stamp, event->cpu);
}

static void take_code(struct watcher *watcher, const struct event *event)
{
    struct range rest = event->range;
    for (struct region region; regions_next(&watcher->memory.regions, &rest, &region);)
        flip_to_code(watcher, region, event);
    rest = event->range;
    for (struct range gap; regions_next_gap(&watcher->memory.regions, &rest, &gap);)
        add_new(watcher, gap, event);
}

static void take_flip_from_code(struct watcher *watcher, const struct event *event)
{
    regions_change(&watcher->memory.regions, event->range,
                   REGION_PROT | REGION_UNHOOKED | (event->saved ? REGION_UNSEEN : 0),
                   event->prot & REGION_PROT);
    /* All that ran here is known, so what a page turns out to hold is newer, however long it was suspect. */
    struct range rest = event->range;
    for (struct slice slice; event->saved && pages_next(&watcher->memory.chunks, &rest, &slice);)
        pages_each (index, slice.mask & slice.chunk->suspect & slice.chunk->read)
            slice.chunk->pages[index].seen = MAX(slice.chunk->pages[index].seen, event->stamp);
}

static void take_copy(struct watcher *watcher, const struct event *event)
{
    if (event->range.start % TRACKER_PAGE)
        return;
    struct range rest = {event->range.start, event->range.start + event->size};
    for (struct region region; regions_next(&watcher->memory.regions, &rest, &region);) {
        if (!(region.state & (PROT_EXEC | REGION_UNSEEN)))
            continue;
        if (region.state & REGION_TRACKED)
            sweep_suspect(&watcher->memory, region.range);
        else
            sweep_resident(&watcher->memory, region.range);
        const uint8_t *bytes = (const uint8_t *)event->payload + (region.range.start - event->range.start);
        read_copy(&watcher->reader, (struct code){region.range.start, bytes, range_size(region.range)},
                  event->stamp);
    }
}

void watcher_handle(struct watcher *watcher, const struct event *event)
{
    switch (event->kind) {
    case EVENT_MAPPED:
        if (event->flags != EVENT_REMAPPED)
            code_memory_forget(&watcher->memory, event->range);
        regions_change(&watcher->memory.regions, event->range, REGION_UNTRACKABLE, 0);
        take_code(watcher, event);
        break;
    case EVENT_PROTECTED:
        if (event->prot & PROT_EXEC)
            take_code(watcher, event);
        else
            take_flip_from_code(watcher, event);
        break;
    case EVENT_GONE:
        code_memory_forget(&watcher->memory, event->range);
        break;
    case EVENT_COPY:
        take_copy(watcher, event);
        break;
    case EVENT_UNTRACK:
        scan_closely(&watcher->scan, event->range, RESCUE_TIMEOUT, true);
        sweep_untrack(&watcher->memory, event->range);
        break;
    case EVENT_RESCUE:
        scan_closely(&watcher->scan, event->range, RESCUE_TIMEOUT, true);
        break;
    case EVENT_IGNORE:
        watcher_ignore(watcher, event->range);
        break;
    case EVENT_GIVE_WAY:
        watcher->gave_way = true;
        sweep_stop_tracking(&watcher->memory);
        break;
    default:
        break;
    }
}

bool watcher_has_region(const struct watcher *watcher, struct range range)
{
    return rangemap_overlap(&watcher->memory.regions.state, range);
}

struct range watcher_span(const struct watcher *watcher)
{
    const struct range_entry *first = rangemap_from(&watcher->memory.regions.state, 0);
    uint64_t start = first ? first->range.start : 0;
    return (struct range){start,
                          first ? rangemap_before(&watcher->memory.regions.state, UINT64_MAX)->range.end : 0};
}

void watcher_ignore(struct watcher *watcher, struct range range)
{
    uint64_t page = sys_page_size();
    regions_change(&watcher->memory.regions,
                   (struct range){align_up(range.start, page), align_down(range.end, page)}, 0,
                   REGION_SCRATCH);
}

void watcher_expect_reports(struct watcher *watcher, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&watcher->memory.regions.state, address);
    if (entry && !(entry->number & REGION_REPORTED))
        regions_change(&watcher->memory.regions,
                       regions_merged(&watcher->memory.regions, (struct region){entry->range, entry->number}),
                       0, REGION_REPORTED);
}

struct yield watcher_take_yield(struct watcher *watcher)
{
    struct yield yield = watcher->reader.yield;
    watcher->reader.yield = (struct yield){0};
    return yield;
}

uint64_t watcher_generator(const struct watcher *watcher, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&watcher->memory.regions.generators, address);
    return entry ? entry->number : 0;
}

const char *watcher_file_name(struct watcher *watcher, uint64_t address)
{
    struct mapping mapping;
    bool is_file = !refresh_mappings(watcher) &&
                   target_find_mapping(watcher->memory.target, address, 0, &mapping) &&
                   mapping.range.start <= address && !mapping.shared && mapping.path[0] == '/' &&
                   strncmp(mapping.path, "/memfd:", strlen("/memfd:")) != 0;
    return is_file ? strrchr(mapping.path, '/') + 1 : "";
}

bool watcher_has_deferred(const struct watcher *watcher)
{
    rangemap_each (entry, &watcher->memory.chunks, ALL_ADDRESSES)
        if (((const struct chunk *)entry->pointer)->deferred)
            return true;
    return false;
}

void watcher_rescan_mappings(struct watcher *watcher, uint64_t host_cpu, bool needed)
{
    rescan_mappings(&watcher->rescan, host_cpu, needed);
}

bool watcher_scan(struct watcher *watcher, uint64_t host_cpu)
{
    return scan_likely(&watcher->scan, host_cpu);
}

bool watcher_is_still(struct watcher *watcher)
{
    return scan_is_needless(&watcher->scan);
}

void watcher_scan_closely(struct watcher *watcher, struct range range, uint64_t timeout, bool with_deferred)
{
    scan_closely(&watcher->scan, range, timeout, with_deferred);
}

void watcher_want(struct watcher *watcher, uint64_t address)
{
    scan_wanted(&watcher->scan, address);
}

bool watcher_feed(struct watcher *watcher, struct code code, uint64_t stamp)
{
    return read_reported(&watcher->reader, code, stamp);
}
