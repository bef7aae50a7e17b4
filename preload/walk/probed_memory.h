/* This process's memory, as a sample handler reads it: a page is read directly once the kernel has said,
 * during the same sample, that it can be. No fault is ever raised, so the host's handlers see none. */
#pragma once

#include "os/target.h"

enum { PROBED_SLOTS = 1024, MOST_PROBED_PAGES = 768, LIKELY_PAGES = 256 };

/* The pages that the last few samples read. It is only a hint, so threads may share one. */
struct likely_pages {
    _Atomic uint64_t pages[LIKELY_PAGES];
};

struct probed_memory {
    struct target target;
    struct likely_pages *likely;
    uint16_t slots[PROBED_SLOTS];      /* a hash set of indexes into `pages`, from 1 */
    uint64_t pages[MOST_PROBED_PAGES]; /* `count` readable ones, with their age in the low bits */
    size_t count, failures;
    bool has_begun;
};

/* `tid` is the calling thread's. */
void probed_memory_open(struct probed_memory *memory, struct likely_pages *likely, int tid);
void probed_memory_close(struct probed_memory *memory);

/* For memory that another thread may unmap meanwhile: the kernel does the copying. */
struct target *racing_memory(void);
