/* The engine may be in another process, so what it finds comes through the ring. */
#include "preload/hooks/code_pages.h"

struct page_set code_pages;
_Atomic uint64_t code_pages_caught_up;

void code_pages_catch_up(void)
{
    const struct ring *ring = post_ring;
    /* Pairs with the increment in ring_tell_found. */
    uint64_t count = ring ? ring->found_count : 0;
    for (uint64_t i = MAX(code_pages_caught_up, count - MIN(count, RING_FOUND_RANGES)); i < count; i++)
        page_set_add(&code_pages, ring->found[i % RING_FOUND_RANGES]);
    code_pages_caught_up = count;
}

void code_pages_forked(void)
{
    code_pages_caught_up = 0;
}
