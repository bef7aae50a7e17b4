/* The source frames that an address in generated code stands for, kept so that each is worked out once. */
#pragma once

#include "hashmap.h"
#include "runtimes/frames.h"
#include "vec.h"

/* A zeroed one is empty. */
struct frame_cache {
    struct hashmap chains; /* by address: the index of the first frame, and in the upper half how many */
    struct VEC(struct source_frame) frames;
    size_t settled; /* the frames behind this one are those of the address at hand */
};

static inline bool frame_cache_has(const struct frame_cache *cache, uint64_t address)
{
    return hashmap_find(&cache->chains, address);
}

/* Adds the next frame of the address at hand, innermost first. */
static inline void frame_cache_push(struct frame_cache *cache, struct source_frame frame)
{
    vec_push(&cache->frames, frame);
}

/* Gives the frames that were pushed since the last call, which may be none, to `address`. */
static inline void frame_cache_settle(struct frame_cache *cache, uint64_t address)
{
    uint64_t count = cache->frames.count - cache->settled;
    hashmap_put(&cache->chains, (struct hashmap_entry){address, .number = count << 32 | cache->settled});
    cache->settled = cache->frames.count;
}

/* Returns whether the frame's address has any. */
static inline bool frame_cache_emit(const struct frame_cache *cache, struct machine_frame *frame)
{
    const struct hashmap_entry *chain = hashmap_find(&cache->chains, frame->address);
    size_t count = chain ? chain->number >> 32 : 0;
    for (size_t i = 0; i < count; i++)
        frame_emit(frame, cache->frames.items[(uint32_t)chain->number + i]);
    return count > 0;
}

static inline void frame_cache_free(struct frame_cache *cache)
{
    hashmap_free(&cache->chains);
    vec_free(&cache->frames);
    cache->settled = 0;
}
