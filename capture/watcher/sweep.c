/* Finding out, without reading them, which pages deserve to be read. */
#include "capture/watcher/state.h"
#include "os/log.h"

/* Up to this size, asking about a whole region costs no more than asking about its parts. */
enum { SMALL_REGION = 16 << 20 };

void sweep_suspect(struct watcher *watcher, struct range range)
{
    /* The pieces of a slice may have been flipped at different times. */
    while (range.start < range.end) {
        const struct range_entry *since = rangemap_at(&watcher->regions.since, range.start);
        struct range part = since ? range_clip(since->range, range) : range;
        range.start = part.end;
        for (struct slice slice; pages_make_next(&watcher->chunks, &part, &slice);)
            pages_suspect(slice, since ? since->number : 0);
    }
}

/* The kernel's answer says nothing of code that has come and gone, and whose copy is still in the ring. */
void sweep_note_done(struct watcher *watcher, struct range range, uint64_t now)
{
    if (ring_threat(watcher->ring, range) == THREAT_NONE)
        regions_set_since(&watcher->regions, range, now);
}

static void note_written(void *context, struct range pages)
{
    sweep_suspect(context, pages);
}

struct residency {
    struct watcher *watcher;
    uint64_t reached;
};

/* A page that the host gave back must not be read: that would bring it back, or call its userfaultfd. */
static void note_absent(struct residency *residency, uint64_t end)
{
    struct range gap = {residency->reached, end};
    for (struct slice slice; pages_next(&residency->watcher->chunks, &gap, &slice);) {
        slice.chunk->resident &= ~slice.mask;
        slice.chunk->suspect &= ~slice.mask;
    }
}

void sweep_resident(struct watcher *watcher, struct range pages)
{
    for (struct slice slice; pages_make_next(&watcher->chunks, &pages, &slice);) {
        struct chunk *chunk = slice.chunk;
        pages_each (index, slice.mask & ~chunk->resident) {
            uint64_t since = regions_since(&watcher->regions, page_address(chunk, index));
            pages_suspect((struct slice){chunk, UINT64_C(1) << index}, since);
        }
    }
}

static void note_resident(void *context, struct range pages)
{
    struct residency *residency = context;
    note_absent(residency, pages.start);
    residency->reached = pages.end;
    sweep_resident(residency->watcher, pages);
}

static void sweep_residency(struct watcher *watcher, struct range range)
{
    uint64_t now = target_now(watcher->target);
    struct residency residency = {watcher, range.start};
    if (watcher->target->calls->resident(watcher->target, range, note_resident, &residency))
        return;
    note_absent(&residency, range.end);
    sweep_note_done(watcher, range, now);
}

/* Code grows from where it is, or from an end of its region. */
static void sweep_near_known(struct watcher *watcher, struct range region)
{
    struct range near = {region.start, region.start + CHUNK_SIZE};
    for (uint64_t from = region.start; near.end < region.end;) {
        const struct range_entry *known =
            rangemap_overlap(&watcher->chunks, (struct range){from, region.end});
        uint64_t next = known ? MAX(known->range.start, region.start) : region.end;
        if (next > near.end + CHUNK_SIZE) {
            from = known ? known->range.end : region.end;
            sweep_residency(watcher, near);
            near.start = next - CHUNK_SIZE;
        } else if (known) {
            from = known->range.end;
        }
        near.end = MIN(next + 2 * CHUNK_SIZE, region.end);
    }
    sweep_residency(watcher, near);
}

void sweep_arm(struct watcher *watcher, struct range range)
{
    if (range_size(range))
        watcher->target->calls->written(watcher->target, range, true, note_written, watcher);
}

static unsigned start_tracking(struct watcher *watcher, struct region region)
{
    if (!watcher->is_tracking || (region.state & (REGION_SHARED | REGION_TRACKED | REGION_UNTRACKABLE)))
        return region.state;
    int error = watcher->target->calls->track(watcher->target, region.range, true);
    if (error)
        log_debug("polling %lx-%lx, since userfaultfd refuses it: %E", region.range.start, region.range.end,
                  error);
    unsigned outcome = error ? REGION_UNTRACKABLE : REGION_TRACKED;
    regions_change(&watcher->regions, region.range, 0, outcome);
    /* From now on a page counts as unchanged until the scan, which is not true of those that were polled. */
    for (struct slice slice; !error && pages_next(&watcher->chunks, &region.range, &slice);)
        slice.chunk->suspect |= slice.chunk->resident & slice.mask;
    return region.state | outcome;
}

/* Armed pages were unchanged at the last scan, however long ago they were read. */
static void fall_back(struct watcher *watcher, struct range range, unsigned set)
{
    for (struct region region; regions_next(&watcher->regions, &range, &region);) {
        struct range rest = region.range;
        for (struct slice slice;
             (region.state & REGION_TRACKED) && pages_next(&watcher->chunks, &rest, &slice);) {
            slice.mask &= slice.chunk->resident;
            pages_suspect(slice,
                          regions_since(&watcher->regions, MAX(slice.chunk->address, region.range.start)));
        }
        regions_change(&watcher->regions, region.range, REGION_TRACKED, set);
    }
}

unsigned sweep_region(struct watcher *watcher, struct region region, bool full)
{
    bool was_tracked = region.state & REGION_TRACKED;
    region.state = start_tracking(watcher, region);
    if (region.state & REGION_TRACKED) {
        /* A file's pages are in no page table until they are used. */
        if (!was_tracked && (region.state & REGION_FILE))
            sweep_residency(watcher, region.range);
        uint64_t now = target_now(watcher->target);
        int error =
            watcher->target->calls->written(watcher->target, region.range, false, note_written, watcher);
        if (!error) {
            sweep_note_done(watcher, region.range, now);
            return region.state;
        }
        /* Unless the host has mapped it anew behind our back, it is the scan that no longer works. */
        if (error == -EPERM && was_tracked)
            fall_back(watcher, region.range, 0);
        else
            sweep_stop_tracking(watcher);
    }
    if (full || (region.state & REGION_UNSEEN) || range_size(region.range) <= SMALL_REGION)
        sweep_residency(watcher, region.range);
    else
        sweep_near_known(watcher, region.range);
    return region.state & ~REGION_TRACKED;
}

void sweep_untrack(struct watcher *watcher, struct range range)
{
    struct range rest = range;
    for (struct region region; regions_next(&watcher->regions, &rest, &region);)
        if (region.state & REGION_TRACKED)
            watcher->target->calls->track(watcher->target, region.range, false);
    fall_back(watcher, range, REGION_UNTRACKABLE);
}

void sweep_stop_tracking(struct watcher *watcher)
{
    watcher->target->calls->set_tracking(watcher->target, false);
    watcher->is_tracking = false;
    fall_back(watcher, ALL_ADDRESSES, 0);
}
