/* Another process's memory for the length of one walk, in which a walker makes hundreds of small reads. */
#pragma once

#include "os/target.h"

enum { CACHED_BLOCK_SIZE = 1024, CACHED_BLOCKS = 256, MOST_USUAL_BLOCKS = 64 };

/* What the last walk of a thread has read. Start with a zeroed one. */
struct usual_blocks {
    uint64_t addresses[MOST_USUAL_BLOCKS];
    size_t count;
};

struct block_cache {
    struct target target; /* has only `read` */
    struct target *source;
    uint64_t addresses[CACHED_BLOCKS]; /* 0 for none */
    bool is_used[CACHED_BLOCKS];
    struct usual_blocks *usual;
    uint8_t blocks[CACHED_BLOCKS][CACHED_BLOCK_SIZE];
};

/* Empties it, reads the `usual` blocks in one system call, and from then on notes there those that are used.
 */
void block_cache_begin(struct block_cache *cache, struct target *source, struct usual_blocks *usual);
