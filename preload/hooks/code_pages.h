/* The pages that are, or were and may again be, executable: the test that lets a hook ignore all other
 * memory. It errs towards yes. */
#pragma once

#include "preload/engine/post.h"
#include "preload/hooks/page_set.h"

extern struct page_set code_pages;
extern _Atomic uint64_t code_pages_caught_up;

/* Adds the memory that the engine has found with no hook's help. */
void code_pages_catch_up(void);
/* In a fork child, whose ring may be new. */
void code_pages_forked(void);

static inline bool code_pages_touch(struct range range)
{
    const struct ring *ring = post_ring;
    if (ring && ring->found_count != code_pages_caught_up)
        code_pages_catch_up();
    return page_set_touches(&code_pages, range);
}
