/* An open-addressed hash table whose keys lie one behind the other. */
#include "cli/intern.h"

#include "cli/terminal.h"
#include "hash.h"

enum { FIRST_SLOTS = 64 };

static struct intern_slot *find_slot(const struct intern *table, uint32_t hash, const void *key, size_t size)
{
    for (size_t at = hash;; at++) {
        struct intern_slot *slot = &table->slots[at & (table->slot_count - 1)];
        if (!slot->id)
            return slot;
        if (slot->hash != hash)
            continue;
        struct intern_key held = table->keys.items[slot->id - 1];
        if (held.size == size && (!size || memcmp(table->store.items + held.offset, key, size) == 0))
            return slot;
    }
}

static void grow(struct intern *table)
{
    size_t count = MAX(2 * table->slot_count, FIRST_SLOTS);
    struct intern_slot *slots = zeroed(count, sizeof *slots);
    for (size_t i = 0; i < table->slot_count; i++) {
        if (!table->slots[i].id)
            continue;
        size_t at = table->slots[i].hash;
        while (slots[at & (count - 1)].id)
            at++;
        slots[at & (count - 1)] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
    if (2 * table->keys.count >= table->slot_count)
        grow(table);
    uint32_t hash = hash_bytes(key, size);
    struct intern_slot *slot = find_slot(table, hash, key, size);
    if (!slot->id) {
        static const uint64_t zeros;
        must(vec_push(&table->keys, (struct intern_key){table->store.count, size}));
        must(vec_append(&table->store, key, size));
        must(vec_append(&table->store, &zeros, sizeof zeros - size % sizeof zeros));
        *slot = (struct intern_slot){hash, table->keys.count};
    }
    return slot->id - 1;
}

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
    return table->slots ? find_slot(table, hash_bytes(key, size), key, size)->id - 1 : NO_ID;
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
    free(table->slots);
    *table = (struct intern){0};
}
