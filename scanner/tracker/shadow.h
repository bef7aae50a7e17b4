/* A sparse copy of the host's memory, by pages. A zeroed one is empty, and reads as zeros. */
#pragma once

#include "rangemap.h"
#include "tracker.h"

struct shadow {
    struct rangemap pages;
    /* Bytes that never change need no copy: where no page is kept, they are read through `sink`. */
    struct rangemap fixed;
    struct tracker_sink sink;
};

/* The TRACKER_PAGE bytes around `address`, or NULL if they are not kept. */
uint8_t *shadow_page(const struct shadow *shadow, uint64_t address);

/* As shadow_page, but adds a page if need be. Returns NULL when memory is short. */
uint8_t *shadow_keep(struct shadow *shadow, uint64_t address);

void shadow_read(const struct shadow *shadow, struct range range, uint8_t *out);

/* Zeroes `range`, and frees the pages that lie wholly in it. */
void shadow_drop(struct shadow *shadow, struct range range);

void shadow_free(struct shadow *shadow);

static inline struct range page_around(uint64_t address)
{
    uint64_t start = align_down(address, TRACKER_PAGE);
    return (struct range){start, start + TRACKER_PAGE};
}
