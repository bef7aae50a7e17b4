/* The addresses that a file has ever named. Neighbours are merged across their padding, so the set stays
 * small, and errs towards yes. */
#pragma once

#include "rangemap.h"

/* Each entry keeps the lowest `offset` of all that went into it. Returns 0 or -ENOMEM. */
static inline int coverage_add_at(struct rangemap *coverage, struct range range, uint64_t offset)
{
    const uint64_t padding = 64; /* less than the smallest unwind tables, whose room this set also judges */
    struct range near = {range.start - MIN(range.start, padding), MAX(range.end, range.end + padding)};
    for (const struct range_entry *entry; (entry = rangemap_overlap(coverage, near));) {
        if (entry->range.start <= range.start && range.end <= entry->range.end)
            return 0;
        range = (struct range){MIN(range.start, entry->range.start), MAX(range.end, entry->range.end)};
        offset = MIN(offset, entry->number);
        rangemap_remove(coverage, entry->range.start);
    }
    return rangemap_insert(coverage, (struct range_entry){range, .number = offset});
}

static inline int coverage_add(struct rangemap *coverage, struct range range)
{
    return coverage_add_at(coverage, range, 0);
}
