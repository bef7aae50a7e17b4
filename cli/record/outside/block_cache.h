/* Another process's memory for the length of one walk, in which a walker makes hundreds of small reads. */
#pragma once

#include "os/target.h"

enum { CACHED_BLOCK_SIZE = 1024, CACHED_BLOCKS = 256 };

struct block_cache {
    struct target target; /* has only `read` */
    struct target *source;
    uint64_t addresses[CACHED_BLOCKS]; /* 0 for none */
    uint8_t blocks[CACHED_BLOCKS][CACHED_BLOCK_SIZE];
};

/* Empties it. */
void block_cache_begin(struct block_cache *cache, struct target *source);
