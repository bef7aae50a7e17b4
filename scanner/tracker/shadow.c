/* The shadow's pages, each a block of its own, so that memory follows live code. */
#include "shadow.h"

uint8_t *shadow_page(const struct shadow *shadow, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&shadow->pages, address);
    return entry ? entry->pointer : NULL;
}

/* For bytes of which no page is kept. */
static void read_unkept(const struct shadow *shadow, struct range range, uint8_t *out)
{
    if (range.start >= range.end)
        return;
    memset(out, 0, range_size(range));
    rangemap_each (entry, &shadow->fixed, range) {
        struct range part = range_clip(entry->range, range);
        shadow->sink.read(shadow->sink.context, part.start, out + (part.start - range.start),
                          range_size(part));
    }
}

uint8_t *shadow_keep(struct shadow *shadow, uint64_t address)
{
    uint8_t *page = shadow_page(shadow, address);
    if (page)
        return page;
    page = mem_alloc(TRACKER_PAGE);
    if (page)
        read_unkept(shadow, page_around(address), page);
    if (page && !rangemap_insert(&shadow->pages, (struct range_entry){page_around(address), .pointer = page}))
        return page;
    mem_free(page);
    return NULL;
}

void shadow_read(const struct shadow *shadow, struct range range, uint8_t *out)
{
    uint64_t at = range.start;
    rangemap_each (entry, &shadow->pages, range) {
        struct range part = range_clip(entry->range, range);
        read_unkept(shadow, (struct range){at, part.start}, out + (at - range.start));
        memcpy(out + (part.start - range.start), (uint8_t *)entry->pointer + part.start % TRACKER_PAGE,
               range_size(part));
        at = part.end;
    }
    read_unkept(shadow, (struct range){at, range.end}, out + (at - range.start));
}

void shadow_drop(struct shadow *shadow, struct range range)
{
    rangemap_erase(&shadow->fixed, range);
    for (const struct range_entry *entry; (entry = rangemap_overlap(&shadow->pages, range));) {
        struct range part = range_clip(entry->range, range);
        if (range_size(part) == TRACKER_PAGE) {
            mem_free(entry->pointer);
            rangemap_remove(&shadow->pages, part.start);
        } else {
            memset((uint8_t *)entry->pointer + part.start % TRACKER_PAGE, 0, range_size(part));
        }
        range.start = part.end;
    }
}

void shadow_free(struct shadow *shadow)
{
    rangemap_each (entry, &shadow->pages, ALL_ADDRESSES)
        mem_free(entry->pointer);
    rangemap_free(&shadow->pages);
    rangemap_free(&shadow->fixed);
}
