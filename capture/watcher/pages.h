/* What the watcher remembers about each page that has been resident, in chunks with a bit for each. */
#pragma once

#include "rangemap.h"
#include "tracker.h"

enum { CHUNK_PAGES = 64, CHUNK_SIZE = CHUNK_PAGES * TRACKER_PAGE };

struct chunk {
    uint64_t address;
    uint64_t resident;
    uint64_t suspect; /* known or likely to have changed since it was read */
    uint64_t code;
    uint64_t read;
    uint64_t deferred; /* came in bulk, and is not read until a sample shows that it is in use */
    uint64_t warm;     /* had new code lately */
    uint64_t barren;   /* has changed, and holds no code */
    uint64_t reported; /* a report has had bytes in it */
    uint64_t drafts;   /* has had code rewritten, and no report */
    uint8_t
        misses[CHUNK_PAGES]; /* reads since its last new code; in a barren page, only those that saw change */
    struct page {
        uint64_t hash;
        uint64_t seen; /* a stamp: the page had that hash then */
    } pages[CHUNK_PAGES];
};

/* The part of a chunk that lies in some range. */
struct slice {
    struct chunk *chunk;
    uint64_t mask;
};

/* Takes the first slice of an existing chunk off the front of `rest`. */
bool pages_next(const struct rangemap *chunks, struct range *rest, struct slice *slice);

/* The same, making the chunk if there is none. */
bool pages_make_next(struct rangemap *chunks, struct range *rest, struct slice *slice);

/* Marks the pages as resident and suspect. Those that were not suspect had not changed by `since`. */
void pages_suspect(struct slice slice, uint64_t since);

void pages_forget(struct rangemap *chunks, struct range range);

/* The pages on either side of a border between code and other memory. */
uint64_t pages_frontier(const struct rangemap *chunks, const struct chunk *chunk);

/* Takes the lowest run of at most `limit` pages out of `slice`, which is not empty. */
struct range pages_take_run(struct slice *slice, unsigned limit);

static inline uint64_t page_address(const struct chunk *chunk, unsigned index)
{
    return chunk->address + (uint64_t)index * TRACKER_PAGE;
}

/* From the first to the last page of `slice`, which is not empty. */
static inline struct range pages_span(struct slice slice)
{
    return (struct range){page_address(slice.chunk, __builtin_ctzll(slice.mask)),
                          page_address(slice.chunk, CHUNK_PAGES - __builtin_clzll(slice.mask))};
}

#define pages_each(index, bits)                                                                              \
    for (uint64_t left_ = (bits), index; left_ && ((index) = __builtin_ctzll(left_), true);                  \
         left_ &= left_ - 1) /* NOLINT(bugprone-macro-parentheses) */
