/* Finding out, without reading them, which pages deserve to be read. */
#include "capture/watcher/sweep.h"
#include "os/log.h"

/* Up to this size, asking about a whole region costs no more than asking about its parts. */
enum { SMALL_REGION = 16 << 20 };

void sweep_suspect(struct code_memory *memory, struct range range)
{
    /* The pieces of a slice may have been flipped at different times. */
    while (range.start < range.end) {
        const struct range_entry *since = rangemap_at(&memory->regions.since, range.start);
        struct range part = since ? range_clip(since->range, range) : range;
        range.start = part.end;
        for (struct slice slice; pages_make_next(&memory->chunks, &part, &slice);)
            pages_suspect(slice, since ? since->number : 0);
    }
}

/* The kernel's answer says nothing of code that has come and gone, and whose copy is still in the ring. */
void sweep_note_done(struct code_memory *memory, struct range range, uint64_t now)
{
    if (ring_threat(memory->ring, range) == THREAT_NONE)
        regions_set_since(&memory->regions, range, now);
}

static void note_written(void *context, struct range pages)
{
    sweep_suspect(context, pages);
}

struct residency {
    struct code_memory *memory;
    uint64_t reached;
};

/* A page that the host gave back must not be read: that would bring it back, or call its userfaultfd. */
static void note_absent(struct residency *residency, uint64_t end)
{
    struct range gap = {residency->reached, end};
    for (struct slice slice; pages_next(&residency->memory->chunks, &gap, &slice);) {
        slice.chunk->resident &= ~slice.mask;
        slice.chunk->suspect &= ~slice.mask;
    }
}

void sweep_resident(struct code_memory *memory, struct range pages)
{
    for (struct slice slice; pages_make_next(&memory->chunks, &pages, &slice);) {
        struct chunk *chunk = slice.chunk;
        pages_each (index, slice.mask & ~chunk->resident) {
            uint64_t since = regions_since(&memory->regions, page_address(chunk, index));
            pages_suspect((struct slice){chunk, UINT64_C(1) << index}, since);
        }
    }
}

static void note_resident(void *context, struct range pages)
{
    struct residency *residency = context;
    note_absent(residency, pages.start);
    residency->reached = pages.end;
    sweep_resident(residency->memory, pages);
}

static void sweep_residency(struct code_memory *memory, struct range range)
{
    uint64_t now = target_now(memory->target);
    struct residency residency = {memory, range.start};
    if (memory->target->calls->resident(memory->target, range, note_resident, &residency))
        return;
    note_absent(&residency, range.end);
    sweep_note_done(memory, range, now);
}

/* Code grows from where it is, or from an end of its region. */
static void sweep_near_known(struct code_memory *memory, struct range region)
{
    struct range near = {region.start, region.start + CHUNK_SIZE};
    for (uint64_t from = region.start; near.end < region.end;) {
        const struct range_entry *known = rangemap_overlap(&memory->chunks, (struct range){from, region.end});
        uint64_t next = known ? MAX(known->range.start, region.start) : region.end;
        if (next > near.end + CHUNK_SIZE) {
            from = known ? known->range.end : region.end;
            sweep_residency(memory, near);
            near.start = next - CHUNK_SIZE;
        } else if (known) {
            from = known->range.end;
        }
        near.end = MIN(next + 2 * CHUNK_SIZE, region.end);
    }
    sweep_residency(memory, near);
}

void sweep_arm(struct code_memory *memory, struct range range)
{
    if (range_size(range))
        memory->target->calls->written(memory->target, range, true, note_written, memory);
}

static unsigned start_tracking(struct code_memory *memory, struct region region)
{
    if (!memory->is_tracking || (region.state & (REGION_SHARED | REGION_TRACKED | REGION_UNTRACKABLE)))
        return region.state;
    int error = memory->target->calls->track(memory->target, region.range, true);
    if (error)
        log_debug("polling %lx-%lx, since userfaultfd refuses it: %E", region.range.start, region.range.end,
                  error);
    unsigned outcome = error ? REGION_UNTRACKABLE : REGION_TRACKED;
    regions_change(&memory->regions, region.range, 0, outcome);
    /* From now on a page counts as unchanged until the scan, which is not true of those that were polled. */
    for (struct slice slice; !error && pages_next(&memory->chunks, &region.range, &slice);)
        slice.chunk->suspect |= slice.chunk->resident & slice.mask;
    return region.state | outcome;
}

/* Armed pages were unchanged at the last scan, however long ago they were read. */
static void fall_back(struct code_memory *memory, struct range range, unsigned set)
{
    for (struct region region; regions_next(&memory->regions, &range, &region);) {
        struct range rest = region.range;
        for (struct slice slice;
             (region.state & REGION_TRACKED) && pages_next(&memory->chunks, &rest, &slice);) {
            slice.mask &= slice.chunk->resident;
            pages_suspect(slice,
                          regions_since(&memory->regions, MAX(slice.chunk->address, region.range.start)));
        }
        regions_change(&memory->regions, region.range, REGION_TRACKED, set);
    }
}

unsigned sweep_region(struct code_memory *memory, struct region region, bool full)
{
    bool was_tracked = region.state & REGION_TRACKED;
    region.state = start_tracking(memory, region);
    if (region.state & REGION_TRACKED) {
        /* A file's pages are in no page table until they are used. */
        if (!was_tracked && (region.state & REGION_FILE))
            sweep_residency(memory, region.range);
        uint64_t now = target_now(memory->target);
        int error = memory->target->calls->written(memory->target, region.range, false, note_written, memory);
        if (!error) {
            sweep_note_done(memory, region.range, now);
            return region.state;
        }
        /* Unless the host has mapped it anew behind our back, it is the scan that no longer works. */
        if (error == -EPERM && was_tracked)
            fall_back(memory, region.range, 0);
        else
            sweep_stop_tracking(memory);
    }
    if (full || (region.state & REGION_UNSEEN) || range_size(region.range) <= SMALL_REGION)
        sweep_residency(memory, region.range);
    else
        sweep_near_known(memory, region.range);
    return region.state & ~REGION_TRACKED;
}

void sweep_untrack(struct code_memory *memory, struct range range)
{
    struct range rest = range;
    for (struct region region; regions_next(&memory->regions, &rest, &region);)
        if (region.state & REGION_TRACKED)
            memory->target->calls->track(memory->target, region.range, false);
    fall_back(memory, range, REGION_UNTRACKABLE);
}

void sweep_stop_tracking(struct code_memory *memory)
{
    memory->target->calls->set_tracking(memory->target, false);
    memory->is_tracking = false;
    fall_back(memory, ALL_ADDRESSES, 0);
}

void code_memory_forget(struct code_memory *memory, struct range range)
{
    for (struct region region; regions_next(&memory->regions, &range, &region);) {
        /* The host may go on to use the mapping for something else. */
        if (region.state & REGION_TRACKED)
            memory->target->calls->track(memory->target, region.range, false);
        memory->sink.gone(memory->sink.context, region.range);
        pages_forget(&memory->chunks, region.range);
        regions_remove(&memory->regions, region.range);
    }
}

void code_memory_report_hidden(struct code_memory *memory, struct region region, uint64_t stamp, uint64_t cpu)
{
    if (region.state & REGION_HIDING)
        memory->sink.hidden(memory->sink.context, regions_merged(&memory->regions, region), stamp, cpu);
}
