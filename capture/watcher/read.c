/* From the host's memory to the tracker: a page whose hash has changed is fed, and then judged. */
#include "capture/watcher/read.h"
#include "hash.h"

enum {
    /* A page stays warm for this many reads without new code: the first is 130 ms at the shortest scan
       interval. */
    WARM_READS = 64,
    WARM_READS_IF_NEW = 2, /* code that took a free place is seldom replaced soon */
};

static void set_bit(uint64_t *bits, unsigned index, bool value)
{
    *bits = (*bits & ~(UINT64_C(1) << index)) | (uint64_t)value << index;
}

static void note_change(struct page_reader *reader, struct chunk *chunk, unsigned index, enum change change)
{
    uint64_t address = page_address(chunk, index);
    bool had_code = chunk->code >> index & 1, is_new = change >= CHANGE_NEW_CODE;
    bool has_code =
        is_new || tracker_has_code(reader->tracker, (struct range){address, address + TRACKER_PAGE});
    set_bit(&chunk->code, index, has_code);
    set_bit(&chunk->barren, index, !has_code && change != CHANGE_NONE);
    if (change == CHANGE_REPLACED_CODE && !(chunk->reported >> index & 1))
        set_bit(&chunk->drafts, index, true);
    if (had_code && !has_code)
        chunk->misses[index] = 0;
    if (is_new) {
        set_bit(&chunk->warm, index, true);
        chunk->misses[index] = change == CHANGE_REPLACED_CODE ? 0 : WARM_READS - WARM_READS_IF_NEW;
    }
    struct yield *yield = &reader->yield;
    yield->pages++;
    yield->new_code_pages += is_new && !had_code;
    yield->most = MAX(yield->most, change);
}

static void take_page(struct page_reader *reader, struct chunk *chunk, unsigned index, const uint8_t *bytes,
                      uint64_t now)
{
    struct page *page = &chunk->pages[index];
    uint64_t hash = hash_bytes(bytes, TRACKER_PAGE);
    bool changed = hash != page->hash;
    if ((changed || !(chunk->barren >> index & 1)) && chunk->misses[index] < UINT8_MAX &&
        ++chunk->misses[index] > WARM_READS)
        set_bit(&chunk->warm, index, false);
    if (changed) {
        int change = tracker_feed(reader->tracker,
                                  (struct code){page_address(chunk, index), bytes, TRACKER_PAGE}, page->seen);
        if (change < 0)
            return; /* it stays as it was, for another try */
        note_change(reader, chunk, index, change);
    }
    *page = (struct page){hash, now};
    set_bit(&chunk->read, index, true);
    set_bit(&chunk->deferred, index, false);
    set_bit(&chunk->suspect, index, false);
}

void read_copy(struct page_reader *reader, struct code copy, uint64_t stamp)
{
    struct range rest = {copy.address, copy.address + align_down(copy.size, TRACKER_PAGE)};
    for (struct slice slice; pages_next(&reader->memory->chunks, &rest, &slice);) {
        /* A scan may have overtaken a hook's copy. */
        pages_each (index, slice.mask & slice.chunk->resident)
            if (slice.chunk->pages[index].seen <= stamp)
                take_page(reader, slice.chunk, index,
                          copy.bytes + (page_address(slice.chunk, index) - copy.address), stamp);
    }
}

/* Without mincore, a file's pages show as resident only once they have run. Code that reaches the
 * end of one goes on in the next. No other is read, since that would make it resident. */
static void suspect_next_page(struct page_reader *reader, struct region region, struct range run,
                              uint64_t stamp)
{
    static const uint8_t zeros[16];
    if (run.end >= region.range.end ||
        !memcmp(reader->batch + range_size(run) - sizeof zeros, zeros, sizeof zeros))
        return;
    struct range around = {run.end, run.end + TRACKER_PAGE};
    for (struct slice slice; pages_make_next(&reader->memory->chunks, &around, &slice);) {
        slice.mask &= ~slice.chunk->resident;
        pages_suspect(slice, stamp);
    }
    reader->scan_again = true;
}

static void read_run(struct page_reader *reader, struct region region, struct chunk *chunk, struct range run,
                     bool forced)
{
    uint64_t now = target_now(reader->memory->target);
    size_t size = align_down(target_read(reader->memory->target, run.start, reader->batch, range_size(run)),
                             TRACKER_PAGE);
    if (ring_threat(reader->memory->ring, run) > (forced ? THREAT_TORN : THREAT_NONE)) {
        reader->put_off++;
        return;
    }
    uint64_t had_code = chunk->code, stamp = chunk->pages[(run.start - chunk->address) / TRACKER_PAGE].seen;
    read_copy(reader, (struct code){run.start, reader->batch, size}, now);
    if (reader->memory->target->hides_unused_pages && (region.state & REGION_FILE) &&
        size == range_size(run) && (chunk->code & ~had_code))
        suspect_next_page(reader, region, run, stamp);
    if (size == range_size(run))
        return;
    /* The page that failed is given up until it shows again; those behind it have their turn next. */
    unsigned failed = (run.start + size - chunk->address) / TRACKER_PAGE;
    set_bit(&chunk->resident, failed, false);
    set_bit(&chunk->suspect, failed, false);
}

void read_slice(struct page_reader *reader, struct region region, struct slice slice, bool forced)
{
    while (slice.mask)
        read_run(reader, region, slice.chunk, pages_take_run(&slice, READ_BATCH_PAGES), forced);
}

/* The tracker's shadow no longer matches the hashes there. */
static void note_fed(struct page_reader *reader, struct range range)
{
    for (struct slice slice; pages_next(&reader->memory->chunks, &range, &slice);) {
        pages_each (index, slice.mask)
            slice.chunk->pages[index].hash = 0;
        slice.chunk->suspect |= slice.mask & slice.chunk->resident;
        slice.chunk->code |= slice.mask;
        slice.chunk->barren &= ~slice.mask;
    }
}

static void note_reported(struct page_reader *reader, struct range range)
{
    for (struct slice slice; pages_make_next(&reader->memory->chunks, &range, &slice);) {
        slice.chunk->reported |= slice.mask;
        slice.chunk->drafts &= ~slice.mask;
    }
}

static uint64_t last_seen(const struct page_reader *reader, uint64_t address)
{
    struct range page = {address, address + 1};
    struct slice slice;
    const struct range_entry *region = rangemap_at(&reader->memory->regions.state, address);
    uint64_t since = regions_since(&reader->memory->regions, address);
    if (!pages_next(&reader->memory->chunks, &page, &slice) || !(slice.mask & slice.chunk->resident))
        return since;
    uint64_t seen = slice.chunk->pages[__builtin_ctzll(slice.mask)].seen;
    bool armed = region && (region->number & REGION_TRACKED) && !(slice.mask & slice.chunk->suspect);
    return armed ? MAX(seen, since) : seen;
}

bool read_reported(struct page_reader *reader, struct code code, uint64_t stamp)
{
    const struct range_entry *region = rangemap_at(&reader->memory->regions.state, code.address);
    if (region && (region->number & REGION_SCRATCH))
        regions_change(&reader->memory->regions, region->range, REGION_SCRATCH, 0);
    for (size_t done = 0, size; done < code.size; done += size) {
        uint64_t address = code.address + done, seen = last_seen(reader, address);
        size = MIN(code.size - done, sizeof reader->batch - address % TRACKER_PAGE);
        if (!code.bytes && !target_read_all(reader->memory->target, address, reader->batch, size))
            return false;
        struct code part = {address, code.bytes ? code.bytes + done : reader->batch, size};
        int change = tracker_feed(reader->tracker, part, stamp ? MIN(seen ?: stamp, stamp) : seen);
        if (change < 0)
            return false;
        if (change != CHANGE_NONE)
            note_fed(reader, code_range(part));
    }
    if (region)
        note_reported(reader, code_range(code));
    reader->yield.reported_bytes += code.size;
    return true;
}
