/* One look: which pages are read now, and which wait for credit. */
#include "capture/watcher/state.h"

#include <sys/mman.h>

/* Reading a page that is not in the cache takes about 1 us, so these prices hold the two lanes to 0.15%
 * and 0.25% of the host's CPU time. A page that turns out to hold code pays for several more. */
#define FRESH_PRICE ((int64_t)(650 * MICROSECOND))
#define COLD_PRICE ((int64_t)(400 * MICROSECOND))
enum { CODE_PAGE_REWARD = 8, FRESH_SAVINGS = 512, COLD_SAVINGS = 1024, PAGES_FOR_FREE = 4 };

/* A full sweep of large regions is repeated after this many times its own duration. */
enum { SWEEP_SHARE = 1000 };
#define SHORTEST_SWEEP_INTERVAL (50 * MILLISECOND)

/* How long code may stay unseen because its memory is writable, or about to change, at every look. */
#define STARVATION (50 * MILLISECOND)

enum pick { PICK_URGENT, PICK_FRESH, PICK_COLD, PICK_ALL_CODE, PICK_REST, PICK_DEFERRED };

static bool is_starved(const struct watcher *watcher, struct region region, uint64_t now)
{
    return (region.state & REGION_UNSEEN) &&
           now > regions_since(&watcher->regions, region.range.start) + STARVATION;
}

static bool is_readable(const struct watcher *watcher, struct region region, uint64_t now)
{
    return !(region.state & REGION_SCRATCH) &&
           ((region.state & PROT_EXEC) || is_starved(watcher, region, now));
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

static uint64_t picked(const struct watcher *watcher, struct region region, struct slice slice,
                       enum pick pick, uint64_t now)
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
    uint64_t frontier = open & pages_frontier(&watcher->chunks, chunk);
    /* Memory that the host cannot write holds no heap. */
    uint64_t likely = region.state & PROT_WRITE ? suspect & chunk->code : suspect;
    if (pick == PICK_ALL_CODE)
        return likely | frontier | (open & chunk->code);
    return likely | (open & chunk->warm) | (frontier & ~resting(chunk, frontier, now));
}

/* No compiler makes this much between two scans: it is an image that was loaded, or a heap. */
static void defer_bulk(struct watcher *watcher, struct range range)
{
    enum { BULK_PAGES = 256 };
    size_t count = 0;
    struct range rest = range;
    for (struct slice slice; watcher->defers && pages_next(&watcher->chunks, &rest, &slice);)
        count += __builtin_popcountll(slice.mask & slice.chunk->suspect & ~slice.chunk->read &
                                      ~slice.chunk->deferred & ~slice.chunk->reported);
    for (struct slice slice; count > BULK_PAGES && pages_next(&watcher->chunks, &range, &slice);)
        slice.chunk->deferred |=
            slice.mask & slice.chunk->suspect & ~slice.chunk->read & ~slice.chunk->reported;
}

void watcher_want(struct watcher *watcher, uint64_t address)
{
    /* So that the function at the address is read whole. */
    const uint64_t reach = 4 * TRACKER_PAGE;
    struct range around = {address - MIN(address, reach), address + reach};
    for (struct region region; regions_next(&watcher->regions, &around, &region);) {
        struct range rest = region.range;
        for (struct slice slice; (region.state & PROT_EXEC) && pages_next(&watcher->chunks, &rest, &slice);) {
            slice.mask &= slice.chunk->deferred & slice.chunk->resident;
            read_slice(watcher, region, slice, true);
        }
    }
}

bool watcher_has_deferred(const struct watcher *watcher)
{
    rangemap_each (entry, &watcher->chunks, ALL_ADDRESSES)
        if (((const struct chunk *)entry->pointer)->deferred)
            return true;
    return false;
}

/* Each arming interrupts the host's threads, so neighbouring chunks are armed at once, unless that would
 * take in pages that are not to be read. */
static void arm_urgent(struct watcher *watcher, struct region region, uint64_t now)
{
    struct range span = {0, 0}, rest = region.range;
    for (struct slice slice; pages_next(&watcher->chunks, &rest, &slice);) {
        uint64_t suspect = slice.mask & slice.chunk->suspect;
        slice.mask = picked(watcher, region, slice, PICK_URGENT, now);
        bool is_whole = slice.mask == suspect;
        if (!is_whole) {
            sweep_arm(watcher, span);
            span = (struct range){0, 0};
        }
        if (!slice.mask)
            continue;
        struct range pages = pages_span(slice);
        if (is_whole)
            span = (struct range){span.end ? span.start : pages.start, pages.end};
        else
            sweep_arm(watcher, pages);
    }
    sweep_arm(watcher, span);
}

static void read_region(struct watcher *watcher, struct region region, enum pick pick, bool forced,
                        uint64_t now)
{
    enum { MOST_ROUNDS = 4096 };
    int rounds = 0;
    do {
        watcher->scan_again = false;
        /* A close look mostly comes before the memory goes, and the host waits for it. */
        if (region.state & REGION_TRACKED && pick == PICK_URGENT)
            arm_urgent(watcher, region, now);
        struct range rest = region.range;
        for (struct slice slice; pages_next(&watcher->chunks, &rest, &slice);) {
            slice.mask =
                picked(watcher, region, slice, pick, now) & (rounds ? slice.chunk->suspect : UINT64_MAX);
            read_slice(watcher, region, slice, forced);
        }
    } while (watcher->scan_again && ++rounds < MOST_ROUNDS);
}

/* Only the CPU time spent on chunks that bring no code comes off `timeout`. */
static void read_rest(struct watcher *watcher, struct region region, enum pick pick, uint64_t now,
                      uint64_t *timeout)
{
    struct range rest = region.range;
    for (struct slice slice; *timeout && pages_next(&watcher->chunks, &rest, &slice);) {
        uint64_t began = target_clock(watcher->target, TARGET_OWN_TIME), had = watcher->yield.new_code_pages;
        slice.mask = picked(watcher, region, slice, pick, now);
        read_slice(watcher, region, slice, true);
        uint64_t spent =
            watcher->yield.new_code_pages == had ? target_clock(watcher->target, TARGET_OWN_TIME) - began : 0;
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
static bool read_lane_within(struct watcher *watcher, struct lane *lane, enum pick pick, struct range range,
                             uint64_t now)
{
    int64_t price = pick == PICK_FRESH ? FRESH_PRICE : COLD_PRICE;
    for (struct region region; regions_next(&watcher->regions, &range, &region);) {
        struct range rest = region.range;
        bool runs = (region.state & (PROT_EXEC | REGION_SCRATCH)) == PROT_EXEC;
        for (struct slice slice; runs && pages_next(&watcher->chunks, &rest, &slice);) {
            for (uint64_t left = picked(watcher, region, slice, pick, now); left; left &= ~slice.mask) {
                slice.mask = lowest_bits(left, lane->credit / price);
                if (!slice.mask) {
                    lane->cursor = page_address(slice.chunk, __builtin_ctzll(left));
                    return false;
                }
                size_t had = watcher->yield.new_code_pages;
                if (region.state & REGION_TRACKED)
                    sweep_arm(watcher, pages_span(slice));
                read_slice(watcher, region, slice, false);
                int64_t rewarded = (int64_t)(watcher->yield.new_code_pages - had) * CODE_PAGE_REWARD;
                lane->credit += (rewarded - __builtin_popcountll(slice.mask)) * price;
            }
        }
    }
    return true;
}

static void read_lane(struct watcher *watcher, struct lane *lane, enum pick pick, uint64_t now)
{
    uint64_t cursor = lane->cursor;
    if (read_lane_within(watcher, lane, pick, (struct range){cursor, UINT64_MAX}, now))
        read_lane_within(watcher, lane, pick, (struct range){0, cursor}, now);
}

static void grant(struct lane *lane, uint64_t host_cpu, int64_t price, int savings)
{
    lane->credit = MIN(lane->credit + (int64_t)MIN(host_cpu, 60 * SECOND), savings * price);
    lane->credit = MAX(lane->credit, PAGES_FOR_FREE * price);
}

bool watcher_scan(struct watcher *watcher, uint64_t host_cpu)
{
    uint64_t now = target_now(watcher->target), sweeping = 0;
    bool full = now >= watcher->next_full_sweep, waiting = false;
    bool overdue = watcher->put_off && now > watcher->put_off_since + STARVATION;
    if (!watcher->put_off)
        watcher->put_off_since = now;
    watcher->put_off = 0;
    watcher->target->calls->prepare(watcher->target); /* the host may have closed our descriptor */
    watcher->faults = watcher->is_tracking ? watcher->target->calls->faults(watcher->target) : -ENOTSUP;
    struct range rest = ALL_ADDRESSES;
    for (struct region region; regions_next(&watcher->regions, &rest, &region);) {
        if (!is_readable(watcher, region, now)) {
            waiting |= (region.state & (REGION_UNSEEN | REGION_SCRATCH)) == REGION_UNSEEN;
            continue;
        }
        bool forced = is_starved(watcher, region, now) || overdue;
        size_t put_off = watcher->put_off;
        uint64_t began = full ? target_now(watcher->target) : 0;
        region.state = sweep_region(watcher, region, full);
        defer_bulk(watcher, region.range);
        sweeping += full ? target_now(watcher->target) - began : 0;
        read_region(watcher, region, PICK_URGENT, forced, now);
        if (watcher->put_off == put_off)
            regions_change(&watcher->regions, region.range, REGION_UNSEEN, 0);
    }
    if (full)
        watcher->next_full_sweep = now + MAX(SHORTEST_SWEEP_INTERVAL, sweeping * SWEEP_SHARE);
    grant(&watcher->fresh, host_cpu, FRESH_PRICE, FRESH_SAVINGS);
    grant(&watcher->cold, host_cpu, COLD_PRICE, COLD_SAVINGS);
    read_lane(watcher, &watcher->fresh, PICK_FRESH, now);
    read_lane(watcher, &watcher->cold, PICK_COLD, now);
    return waiting || watcher->put_off;
}

/* Whether each write to `region` would have been a page fault. */
static bool is_all_armed(const struct watcher *watcher, struct region region)
{
    for (struct slice slice; pages_next(&watcher->chunks, &region.range, &slice);)
        if (slice.mask & slice.chunk->suspect)
            return false;
    return (region.state & (REGION_TRACKED | REGION_UNSEEN)) == REGION_TRACKED;
}

bool watcher_is_still(struct watcher *watcher)
{
    uint64_t now = target_now(watcher->target);
    struct range rest = ALL_ADDRESSES;
    for (struct region region; regions_next(&watcher->regions, &rest, &region);)
        if (!(region.state & REGION_SCRATCH) && !is_all_armed(watcher, region))
            return false;
    if (watcher->faults < 0 || watcher->target->calls->faults(watcher->target) != watcher->faults)
        return false;
    rest = ALL_ADDRESSES;
    for (struct region region; regions_next(&watcher->regions, &rest, &region);)
        if (is_readable(watcher, region, now))
            sweep_note_done(watcher, region.range, now);
    return true;
}

void watcher_scan_closely(struct watcher *watcher, struct range range, uint64_t timeout, bool with_deferred)
{
    uint64_t now = target_now(watcher->target);
    watcher->target->calls->prepare(watcher->target);
    for (enum pick pick = PICK_ALL_CODE; pick <= PICK_REST; pick++) {
        struct range rest = range;
        for (struct region region; regions_next(&watcher->regions, &rest, &region);) {
            if (!(region.state & (PROT_EXEC | REGION_UNSEEN)) || (region.state & REGION_SCRATCH))
                continue;
            if (pick == PICK_REST) {
                read_rest(watcher, region, with_deferred ? PICK_DEFERRED : PICK_REST, now, &timeout);
                continue;
            }
            region.state = sweep_region(watcher, region, true);
            defer_bulk(watcher, region.range);
            read_region(watcher, region, pick, true, now);
        }
    }
    regions_change(&watcher->regions, range, REGION_UNSEEN, 0);
}
