/* Chunks, and the arithmetic on their bits. */
#include "capture/watcher/pages.h"

static uint64_t bits_between(unsigned first, unsigned end)
{
    return (UINT64_MAX >> (CHUNK_PAGES - (end - first))) << first;
}

static void take_slice(struct chunk *chunk, struct range *rest, struct slice *slice)
{
    struct range part = range_clip(*rest, (struct range){chunk->address, chunk->address + CHUNK_SIZE});
    unsigned first = (part.start - chunk->address) / TRACKER_PAGE;
    unsigned end = align_up(part.end - chunk->address, TRACKER_PAGE) / TRACKER_PAGE;
    *slice = (struct slice){chunk, bits_between(first, end)};
    rest->start = part.end;
}

bool pages_next(const struct rangemap *chunks, struct range *rest, struct slice *slice)
{
    const struct range_entry *entry = rangemap_overlap(chunks, *rest);
    if (entry)
        take_slice(entry->pointer, rest, slice);
    return entry != NULL;
}

bool pages_make_next(struct rangemap *chunks, struct range *rest, struct slice *slice)
{
    if (rest->start < rest->end && !rangemap_at(chunks, rest->start)) {
        struct chunk *chunk = mem_zalloc(sizeof *chunk);
        uint64_t address = align_down(rest->start, CHUNK_SIZE);
        if (!chunk || rangemap_insert(
                          chunks, (struct range_entry){{address, address + CHUNK_SIZE}, .pointer = chunk})) {
            mem_free(chunk);
            return false;
        }
        chunk->address = address;
    }
    return pages_next(chunks, rest, slice);
}

void pages_suspect(struct slice slice, uint64_t since)
{
    struct chunk *chunk = slice.chunk;
    pages_each (index, slice.mask & ~chunk->suspect)
        chunk->pages[index].seen = MAX(chunk->pages[index].seen, since);
    chunk->resident |= slice.mask;
    chunk->suspect |= slice.mask;
}

void pages_forget(struct rangemap *chunks, struct range range)
{
    for (struct slice slice; pages_next(chunks, &range, &slice);) {
        struct chunk *chunk = slice.chunk;
        pages_each (index, slice.mask) {
            chunk->pages[index] = (struct page){0};
            chunk->misses[index] = 0;
        }
        chunk->resident &= ~slice.mask;
        chunk->suspect &= ~slice.mask;
        chunk->code &= ~slice.mask;
        chunk->read &= ~slice.mask;
        chunk->deferred &= ~slice.mask;
        chunk->warm &= ~slice.mask;
        chunk->barren &= ~slice.mask;
        chunk->reported &= ~slice.mask;
        chunk->drafts &= ~slice.mask;
        if (!chunk->resident && !chunk->code) {
            rangemap_remove(chunks, chunk->address);
            mem_free(chunk);
        }
    }
}

static uint64_t code_at(const struct rangemap *chunks, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(chunks, address);
    return entry ? ((const struct chunk *)entry->pointer)->code : 0;
}

uint64_t pages_frontier(const struct rangemap *chunks, const struct chunk *chunk)
{
    uint64_t below = chunk->code << 1 | code_at(chunks, chunk->address - 1) >> (CHUNK_PAGES - 1);
    uint64_t above = chunk->code >> 1 | code_at(chunks, chunk->address + CHUNK_SIZE) << (CHUNK_PAGES - 1);
    return (chunk->code ^ below) | (chunk->code ^ above);
}

struct range pages_take_run(struct slice *slice, unsigned limit)
{
    unsigned first = __builtin_ctzll(slice->mask), end = first + 1;
    while (end < CHUNK_PAGES && end - first < limit && (slice->mask >> end & 1))
        end++;
    slice->mask &= ~bits_between(first, end);
    return (struct range){page_address(slice->chunk, first), page_address(slice->chunk, end)};
}
