/* Each block has one place. */
#include "cli/record/outside/block_cache.h"

#include "hash.h"

#include <sys/uio.h>

static size_t place_of(uint64_t address)
{
    return hash_bytes(&address, sizeof address) % CACHED_BLOCKS;
}

static const uint8_t *get_block(struct block_cache *cache, uint64_t address)
{
    size_t place = place_of(address);
    if (address && cache->addresses[place] != address)
        cache->addresses[place] =
            target_read_all(cache->source, address, cache->blocks[place], CACHED_BLOCK_SIZE) ? address : 0;
    if (!address || !cache->addresses[place])
        return NULL;
    if (!cache->is_used[place] && cache->usual->count < MOST_USUAL_BLOCKS)
        cache->usual->addresses[cache->usual->count++] = address;
    cache->is_used[place] = true;
    return cache->blocks[place];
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

/* No two have the same place. What this fails to read is read when it is needed. */
static void read_usual(struct block_cache *cache, const struct usual_blocks *usual)
{
    struct iovec local[MOST_USUAL_BLOCKS], remote[MOST_USUAL_BLOCKS];
    for (size_t i = 0; i < usual->count; i++) {
        local[i] = (struct iovec){cache->blocks[place_of(usual->addresses[i])], CACHED_BLOCK_SIZE};
        remote[i] = (struct iovec){(void *)(uintptr_t)usual->addresses[i], CACHED_BLOCK_SIZE};
    }
    ssize_t size =
        usual->count ? process_vm_readv(cache->source->pid, local, usual->count, remote, usual->count, 0) : 0;
    for (size_t i = 0; i < usual->count && size >= CACHED_BLOCK_SIZE; i++, size -= CACHED_BLOCK_SIZE)
        cache->addresses[place_of(usual->addresses[i])] = usual->addresses[i];
}

void block_cache_begin(struct block_cache *cache, struct target *source, struct usual_blocks *usual)
{
    static const struct target_calls calls = {.read = read_cached};
    cache->target = (struct target){.calls = &calls};
    cache->source = source;
    memset(cache->addresses, 0, sizeof cache->addresses);
    memset(cache->is_used, 0, sizeof cache->is_used);
    read_usual(cache, usual);
    cache->usual = usual;
    usual->count = 0;
}
