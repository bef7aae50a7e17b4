/* The keys lie one behind the other. Of two with the same hash, the later is filed under the next number. */
#include "intern.h"

#include "hash.h"

/* If the key is new, sets `hash` to where it belongs. */
static uint32_t find(const struct intern *table, const void *key, size_t size, uint64_t *hash)
{
    *hash = hash_bytes(key, size);
    for (const struct hashmap_entry *entry; (entry = hashmap_find(&table->ids, *hash)); ++*hash) {
        struct intern_key held = table->keys.items[entry->number];
        if (held.size == size && (!size || memcmp(table->store.items + held.offset, key, size) == 0))
            return entry->number;
    }
    return NO_ID;
}

uint32_t intern_put(struct intern *table, const void *key, size_t size)
{
    static const uint64_t zeros;
    uint64_t hash;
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

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
    uint64_t hash;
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
