/* Each block has one place. */
#include "cli/record/outside/block_cache.h"

#include "hash.h"

static const uint8_t *get_block(struct block_cache *cache, uint64_t address)
{
    size_t place = hash_bytes(&address, sizeof address) % CACHED_BLOCKS;
    if (address && cache->addresses[place] != address)
        cache->addresses[place] =
            target_read_all(cache->source, address, cache->blocks[place], CACHED_BLOCK_SIZE) ? address : 0;
    return address && cache->addresses[place] ? cache->blocks[place] : NULL;
}

static size_t read_cached(struct target *target, uint64_t address, void *out, size_t size)
{
    size_t done = 0;
    for (const uint8_t *block;
         done < size &&
         (block = get_block((struct block_cache *)target, align_down(address + done, CACHED_BLOCK_SIZE)));) {
        size_t offset = (address + done) % CACHED_BLOCK_SIZE,
               piece = MIN(size - done, CACHED_BLOCK_SIZE - offset);
        memcpy((uint8_t *)out + done, block + offset, piece);
        done += piece;
    }
    return done;
}

void block_cache_begin(struct block_cache *cache, struct target *source)
{
    static const struct target_calls calls = {.read = read_cached};
    cache->target = (struct target){.calls = &calls};
    cache->source = source;
    memset(cache->addresses, 0, sizeof cache->addresses);
}
