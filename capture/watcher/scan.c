/* One scan: which pages are read now, and which wait for credit. */
#include "capture/watcher/scan.h"

#include <sys/mman.h>

/* Reading a page that is not in the cache takes about 1 us, so these prices hold the two lanes to 0.15%
 * and 0.25% of the host's CPU time. A page that turns out to hold code pays for several more. */
#define FRESH_PRICE ((int64_t)(650 * MICROSECOND))
#define COLD_PRICE ((int64_t)(400 * MICROSECOND))
enum { CODE_PAGE_REWARD = 8, FRESH_SAVINGS = 512, COLD_SAVINGS = 1024, PAGES_FOR_FREE = 4 };

/* A full sweep of large regions is repeated after this many times its own duration. */
enum { SWEEP_SHARE = 1000 };
#define SHORTEST_SWEEP_INTERVAL (50 * MILLISECOND)

/* How long code may stay unseen because its memory is writable, or about to change, at every scan. */
#define STARVATION (50 * MILLISECOND)

enum pick { PICK_URGENT, PICK_FRESH, PICK_COLD, PICK_ALL_CODE, PICK_REST, PICK_DEFERRED };

static bool is_starved(const struct page_scan *scan, struct region region, uint64_t now)
{
    return (region.state & REGION_UNSEEN) &&
           now > regions_since(&scan->memory->regions, region.range.start) + STARVATION;
}

static bool is_readable(const struct page_scan *scan, struct region region, uint64_t now)
{
    return !(region.state & REGION_SCRATCH) && ((region.state & PROT_EXEC) || is_starved(scan, region, now));
}

/* Each change that brought no code doubles a barren page's rest, from 4 ms to 8 s. */
static uint64_t resting(const struct chunk *chunk, uint64_t among, uint64_t now)
{
    enum { MOST_DOUBLINGS = 12 };
    uint64_t bits = 0;
    pages_each (index, among & chunk->barren)
        if (now < chunk->pages[index].seen + (2 * MILLISECOND << MIN(chunk->misses[index], MOST_DOUBLINGS)))
            bits |= UINT64_C(1) << index;
    return bits;
}

static uint64_t fresh_drafts(const struct chunk *chunk, uint64_t now)
{
    uint64_t bits = 0;
    pages_each (index, chunk->drafts)
        if (now < chunk->pages[index].seen + SECOND)
            bits |= UINT64_C(1) << index;
    return bits;
}

static uint64_t picked(const struct page_scan *scan, struct region region, struct slice slice, enum pick pick,
                       uint64_t now)
{
    const struct chunk *chunk = slice.chunk;
    bool polled = !(region.state & REGION_TRACKED);
    uint64_t open = slice.mask & (polled ? chunk->resident : chunk->suspect);
    if (pick != PICK_DEFERRED)
        open &= ~chunk->deferred;
    if (region.state & REGION_REPORTED && pick < PICK_ALL_CODE)
        open &= ~fresh_drafts(chunk, now);
    uint64_t suspect = open & chunk->suspect;
    if (!open || pick >= PICK_REST)
        return open & (suspect | ~chunk->code);
    if (pick == PICK_FRESH)
        return suspect & ~chunk->barren;
    if (pick == PICK_COLD)
        return open & ~resting(chunk, open, now);
    uint64_t frontier = open & pages_frontier(&scan->memory->chunks, chunk);
    /* Memory that the host cannot write holds no heap. */
    uint64_t likely = region.state & PROT_WRITE ? suspect & chunk->code : suspect;
    if (pick == PICK_ALL_CODE)
        return likely | frontier | (open & chunk->code);
    return likely | (open & chunk->warm) | (frontier & ~resting(chunk, frontier, now));
}

static uint64_t unread(struct slice slice)
{
    return slice.mask & slice.chunk->suspect & ~slice.chunk->read & ~slice.chunk->reported;
}

static void defer_unread(struct page_scan *scan, struct range range)
{
    for (struct slice slice; pages_next(&scan->memory->chunks, &range, &slice);)
        slice.chunk->deferred |= unread(slice);
}

/* No compiler makes this much between two scans: it is an image that was loaded, or a heap. A mapped
 * image shows only the pages that have been touched, so its count says nothing. */
static void defer_bulk(struct page_scan *scan, struct region region)
{
    enum { BULK_PAGES = 256 };
    if (!scan->defers)
        return;
    size_t count = 0;
    struct range rest = region.range;
    for (struct slice slice; pages_next(&scan->memory->chunks, &rest, &slice);)
        count += __builtin_popcountll(unread(slice) & ~slice.chunk->deferred);
    if (region.state & REGION_IMAGE || count > BULK_PAGES)
        defer_unread(scan, region.range);
}

void scan_wanted(struct page_scan *scan, uint64_t address)
{
    /* So that the function at the address is read whole. */
    const uint64_t reach = 4 * TRACKER_PAGE;
    struct range around = {address - MIN(address, reach), address + reach};
    for (struct region region; regions_next(&scan->memory->regions, &around, &region);) {
        struct range rest = region.range;
        for (struct slice slice;
             (region.state & PROT_EXEC) && pages_next(&scan->memory->chunks, &rest, &slice);) {
            slice.mask &= slice.chunk->deferred & slice.chunk->resident;
            read_slice(scan->reader, region, slice, true);
        }
    }
}

/* Each arming interrupts the host's threads, so neighbouring chunks are armed at once, unless that would
 * take in pages that are not to be read. */
static void arm_urgent(struct page_scan *scan, struct region region, uint64_t now)
{
    struct range span = {0, 0}, rest = region.range;
    for (struct slice slice; pages_next(&scan->memory->chunks, &rest, &slice);) {
        uint64_t suspect = slice.mask & slice.chunk->suspect;
        slice.mask = picked(scan, region, slice, PICK_URGENT, now);
        bool is_whole = slice.mask == suspect;
        if (!is_whole) {
            sweep_arm(scan->memory, span);
            span = (struct range){0, 0};
        }
        if (!slice.mask)
            continue;
        struct range pages = pages_span(slice);
        if (is_whole)
            span = (struct range){span.end ? span.start : pages.start, pages.end};
        else
            sweep_arm(scan->memory, pages);
    }
    sweep_arm(scan->memory, span);
}

static void read_region(struct page_scan *scan, struct region region, enum pick pick, bool forced,
                        uint64_t now)
{
    /* Each round follows the code of a file one page further. */
    const int most_rounds = scan->defers ? 8 : 4096;
    int rounds = 0;
    do {
        scan->reader->scan_again = false;
        /* A close scan mostly comes before the memory goes, and the host waits for it. */
        if (region.state & REGION_TRACKED && pick == PICK_URGENT)
            arm_urgent(scan, region, now);
        struct range rest = region.range;
        for (struct slice slice; pages_next(&scan->memory->chunks, &rest, &slice);) {
            slice.mask =
                picked(scan, region, slice, pick, now) & (rounds ? slice.chunk->suspect : UINT64_MAX);
            read_slice(scan->reader, region, slice, forced);
        }
    } while (scan->reader->scan_again && ++rounds < most_rounds);
    if (scan->reader->scan_again && scan->defers)
        defer_unread(scan, region.range);
}

/* Only the CPU time spent on chunks that bring no code comes off `timeout`. */
static void read_rest(struct page_scan *scan, struct region region, enum pick pick, uint64_t now,
                      uint64_t *timeout)
{
    struct range rest = region.range;
    for (struct slice slice; *timeout && pages_next(&scan->memory->chunks, &rest, &slice);) {
        uint64_t began = target_clock(scan->memory->target, TARGET_OWN_TIME),
                 had = scan->reader->yield.new_code_pages;
        slice.mask = picked(scan, region, slice, pick, now);
        read_slice(scan->reader, region, slice, true);
        uint64_t spent = scan->reader->yield.new_code_pages == had
                             ? target_clock(scan->memory->target, TARGET_OWN_TIME) - began
                             : 0;
        *timeout -= MIN(*timeout, spent);
    }
}

static uint64_t lowest_bits(uint64_t bits, int64_t count)
{
    uint64_t rest = bits;
    for (; rest && count > 0; count--)
        rest &= rest - 1;
    return bits & ~rest;
}

/* Returns false when the credit has run out; the lane's cursor then says where. */
static bool read_lane_within(struct page_scan *scan, struct lane *lane, enum pick pick, struct range range,
                             uint64_t now)
{
    int64_t price = pick == PICK_FRESH ? FRESH_PRICE : COLD_PRICE;
    for (struct region region; regions_next(&scan->memory->regions, &range, &region);) {
        struct range rest = region.range;
        bool runs = (region.state & (PROT_EXEC | REGION_SCRATCH)) == PROT_EXEC;
        for (struct slice slice; runs && pages_next(&scan->memory->chunks, &rest, &slice);) {
            for (uint64_t left = picked(scan, region, slice, pick, now); left; left &= ~slice.mask) {
                slice.mask = lowest_bits(left, lane->credit / price);
                if (!slice.mask) {
                    lane->cursor = page_address(slice.chunk, __builtin_ctzll(left));
                    return false;
                }
                size_t had = scan->reader->yield.new_code_pages;
                if (region.state & REGION_TRACKED)
                    sweep_arm(scan->memory, pages_span(slice));
                read_slice(scan->reader, region, slice, false);
                int64_t rewarded = (int64_t)(scan->reader->yield.new_code_pages - had) * CODE_PAGE_REWARD;
                lane->credit += (rewarded - __builtin_popcountll(slice.mask)) * price;
            }
        }
    }
    return true;
}

static void read_lane(struct page_scan *scan, struct lane *lane, enum pick pick, uint64_t now)
{
    uint64_t cursor = lane->cursor;
    if (read_lane_within(scan, lane, pick, (struct range){cursor, UINT64_MAX}, now))
        read_lane_within(scan, lane, pick, (struct range){0, cursor}, now);
}

static void grant(struct lane *lane, uint64_t host_cpu, int64_t price, int savings)
{
    lane->credit = MIN(lane->credit + (int64_t)MIN(host_cpu, 60 * SECOND), savings * price);
    lane->credit = MAX(lane->credit, PAGES_FOR_FREE * price);
}

bool scan_likely(struct page_scan *scan, uint64_t host_cpu)
{
    uint64_t now = target_now(scan->memory->target), sweeping = 0;
    bool full = now >= scan->next_full_sweep, waiting = false;
    bool overdue = scan->reader->put_off && now > scan->put_off_since + STARVATION;
    if (!scan->reader->put_off)
        scan->put_off_since = now;
    scan->reader->put_off = 0;
    scan->memory->target->calls->prepare(scan->memory->target); /* the host may have closed our descriptor */
    scan->faults =
        scan->memory->is_tracking ? scan->memory->target->calls->faults(scan->memory->target) : -ENOTSUP;
    struct range rest = ALL_ADDRESSES;
    for (struct region region; regions_next(&scan->memory->regions, &rest, &region);) {
        if (!is_readable(scan, region, now)) {
            waiting |= (region.state & (REGION_UNSEEN | REGION_SCRATCH)) == REGION_UNSEEN;
            continue;
        }
        bool forced = is_starved(scan, region, now) || overdue;
        size_t put_off = scan->reader->put_off;
        uint64_t began = full ? target_now(scan->memory->target) : 0;
        region.state = sweep_region(scan->memory, region, full);
        defer_bulk(scan, region);
        sweeping += full ? target_now(scan->memory->target) - began : 0;
        read_region(scan, region, PICK_URGENT, forced, now);
        if (scan->reader->put_off == put_off)
            regions_change(&scan->memory->regions, region.range, REGION_UNSEEN, 0);
    }
    if (full)
        scan->next_full_sweep = now + MAX(SHORTEST_SWEEP_INTERVAL, sweeping * SWEEP_SHARE);
    grant(&scan->fresh, host_cpu, FRESH_PRICE, FRESH_SAVINGS);
    grant(&scan->cold, host_cpu, COLD_PRICE, COLD_SAVINGS);
    read_lane(scan, &scan->fresh, PICK_FRESH, now);
    read_lane(scan, &scan->cold, PICK_COLD, now);
    return waiting || scan->reader->put_off;
}

/* Whether each write to `region` would have been a page fault. */
static bool is_all_armed(const struct page_scan *scan, struct region region)
{
    for (struct slice slice; pages_next(&scan->memory->chunks, &region.range, &slice);)
        if (slice.mask & slice.chunk->suspect)
            return false;
    return (region.state & (REGION_TRACKED | REGION_UNSEEN)) == REGION_TRACKED;
}

bool scan_is_needless(struct page_scan *scan)
{
    uint64_t now = target_now(scan->memory->target);
    struct range rest = ALL_ADDRESSES;
    for (struct region region; regions_next(&scan->memory->regions, &rest, &region);)
        if (!(region.state & REGION_SCRATCH) && !is_all_armed(scan, region))
            return false;
    if (scan->faults < 0 || scan->memory->target->calls->faults(scan->memory->target) != scan->faults)
        return false;
    rest = ALL_ADDRESSES;
    for (struct region region; regions_next(&scan->memory->regions, &rest, &region);)
        if (is_readable(scan, region, now))
            sweep_note_done(scan->memory, region.range, now);
    return true;
}

void scan_closely(struct page_scan *scan, struct range range, uint64_t timeout, bool with_deferred)
{
    uint64_t now = target_now(scan->memory->target);
    scan->memory->target->calls->prepare(scan->memory->target);
    for (enum pick pick = PICK_ALL_CODE; pick <= PICK_REST; pick++) {
        struct range rest = range;
        for (struct region region; regions_next(&scan->memory->regions, &rest, &region);) {
            if (!(region.state & (PROT_EXEC | REGION_UNSEEN)) || (region.state & REGION_SCRATCH))
                continue;
            if (pick == PICK_REST) {
                read_rest(scan, region, with_deferred ? PICK_DEFERRED : PICK_REST, now, &timeout);
                continue;
            }
            region.state = sweep_region(scan->memory, region, true);
            defer_bulk(scan, region);
            read_region(scan, region, pick, true, now);
        }
    }
    regions_change(&scan->memory->regions, range, REGION_UNSEEN, 0);
}
