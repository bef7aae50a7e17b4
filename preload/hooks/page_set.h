/* Sets of 4 KiB pages that hooks can ask and change with no lock. Ranges are rounded out to pages. */
#pragma once

#include "basics.h"

/* A zeroed one is empty. */
struct page_set {
    void *_Atomic root;
};

void page_set_add(struct page_set *set, struct range range);
void page_set_remove(struct page_set *set, struct range range);

/* The smallest range that holds all of the set's pages in `range`; empty if there are none. */
struct range page_set_within(struct page_set *set, struct range range);

/* Takes the first run of pages that are not in the set off the front of `rest`, which is aligned. It is
 * cut short once it is longer than `enough`. */
bool page_set_next_gap(struct page_set *set, struct range *rest, uint64_t enough, struct range *gap);

static inline bool page_set_touches(struct page_set *set, struct range range)
{
    return set->root && range_size(page_set_within(set, range)) > 0;
}
