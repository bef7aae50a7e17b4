/* The keys lie one behind the other. Of two with the same hash, the later is filed under the next number. */
#include "intern.h"

#include "hash.h"

#include <errno.h>

enum { CACHE_LINE = 64 };

/* If the key is new, moves its `hash` on to where it belongs. */
static uint32_t find(const struct intern *table, const void *key, size_t size, uint64_t *hash)
{
    for (const struct hashmap_entry *entry; (entry = hashmap_find(&table->ids, *hash)); ++*hash) {
        struct intern_key held = table->keys.items[entry->number];
        if (held.size == size && (!size || memcmp(table->store.items + held.offset, key, size) == 0))
            return entry->number;
    }
    return NO_ID;
}

static uint32_t put(struct intern *table, const void *key, size_t size, uint64_t hash)
{
    static const uint64_t zeros;
    uint32_t id = find(table, key, size, &hash);
    if (id != NO_ID)
        return id;
    if (vec_reserve(&table->keys, 1) || vec_reserve(&table->store, size + sizeof zeros) ||
        hashmap_put(&table->ids, (struct hashmap_entry){hash, .number = table->keys.count}))
        return NO_ID;
    vec_push(&table->keys, (struct intern_key){table->store.count, size});
    vec_append(&table->store, key, size);
    vec_append(&table->store, &zeros, sizeof zeros - size % sizeof zeros);
    return table->keys.count - 1;
}

uint32_t intern_put(struct intern *table, const void *key, size_t size)
{
    return put(table, key, size, hash_bytes(key, size));
}

int intern_put_batch(struct intern *table, const void *bytes, const struct intern_key *keys, size_t count,
                     uint32_t *ids)
{
    uint64_t hashes[INTERN_BATCH];
    const struct hashmap_entry *entries[INTERN_BATCH];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_bytes((const char *)bytes + keys[i].offset, keys[i].size);
        hashmap_prefetch(&table->ids, hashes[i]);
    }
    for (size_t i = 0; i < count; i++)
        if ((entries[i] = hashmap_find(&table->ids, hashes[i])))
            __builtin_prefetch(&table->keys.items[entries[i]->number]);
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; entries[i] && at < keys[i].size + CACHE_LINE; at += CACHE_LINE)
            __builtin_prefetch(table->store.items + table->keys.items[entries[i]->number].offset +
                               MIN(at, keys[i].size));
    for (size_t i = 0; i < count; i++)
        if ((ids[i] = put(table, (const char *)bytes + keys[i].offset, keys[i].size, hashes[i])) == NO_ID)
            return -ENOMEM;
    return 0;
}

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
    uint64_t hash = hash_bytes(key, size);
    return find(table, key, size, &hash);
}

const void *intern_key(const struct intern *table, uint32_t id, size_t *size)
{
    if (size)
        *size = table->keys.items[id].size;
    return table->store.items + table->keys.items[id].offset;
}

void intern_free(struct intern *table)
{
    vec_free(&table->store);
    vec_free(&table->keys);
    hashmap_free(&table->ids);
}
