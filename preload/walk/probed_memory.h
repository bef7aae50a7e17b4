/* This process's memory, as a sample handler reads it: a page is read directly once the kernel has said,
 * during the same sample, that it can be. No fault is ever raised, so the host's handlers see none. */
#pragma once

#include "os/target.h"

enum { PROBED_SLOTS = 1024, LIKELY_PAGES = 256 };

/* The pages that the last few samples read. It is only a hint, so threads may share one. */
struct likely_pages {
    _Atomic uint64_t pages[LIKELY_PAGES];
};

struct probed_memory {
    struct target target;
    struct likely_pages *likely;
    uint64_t slots[PROBED_SLOTS]; /* a hash set of readable pages, with their age in the low bits */
    uint16_t taken[PROBED_SLOTS]; /* `count` indexes into it */
    size_t count, failures;
    bool has_begun;
};

void probed_memory_open(struct probed_memory *memory, struct likely_pages *likely);
void probed_memory_close(struct probed_memory *memory);

/* For memory that another thread may unmap meanwhile: the kernel does the copying. */
struct target *racing_memory(void);
