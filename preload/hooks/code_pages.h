/* Which pages are, or were and may again be, executable: the test that lets a hook ignore all other
 * memory. It takes no lock, and errs towards yes. Ranges are rounded out to 4 KiB. */
#pragma once

#include "basics.h"

#include <stdatomic.h>

extern atomic_bool code_pages_exist;

void code_pages_add(struct range range);
void code_pages_remove(struct range range);

/* The smallest range that holds all code pages in `range`; empty if there are none. */
struct range code_pages_within(struct range range);

static inline bool code_pages_touch(struct range range)
{
    return atomic_load_explicit(&code_pages_exist, memory_order_relaxed) &&
           range_size(code_pages_within(range)) > 0;
}
