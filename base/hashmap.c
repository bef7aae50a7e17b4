/* Open addressing with linear probing. A removal closes its gap, so there are no tombstones. */
#include "hashmap.h"

#include "mem.h"

#include <errno.h>

enum { FIRST_CAPACITY = 16 };

/* Keys are mostly aligned addresses or counters, so every bit has to reach the low ones. */
static size_t home_of(const struct hashmap *map, uint64_t key)
{
    key = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (key ^ key >> 32) & (map->capacity - 1);
}

/* The slot that has `key`, or the free one where it belongs. */
static struct hashmap_entry *slot_of(const struct hashmap *map, uint64_t key)
{
    if (!key)
        return &map->slots[map->capacity];
    size_t at = home_of(map, key);
    while (map->slots[at].key && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static int grow(struct hashmap *map)
{
    struct hashmap grown = *map;
    grown.capacity = MAX(2 * map->capacity, FIRST_CAPACITY);
    grown.slots = mem_zalloc((grown.capacity + 1) * sizeof *grown.slots);
    if (!grown.slots)
        return -ENOMEM;
    hashmap_each (entry, map)
        *slot_of(&grown, entry->key) = *entry;
    mem_free(map->slots);
    *map = grown;
    return 0;
}

struct hashmap_entry *hashmap_find(const struct hashmap *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct hashmap_entry *slot = slot_of(map, key);
    return (key ? slot->key == key : map->has_zero) ? slot : NULL;
}

void hashmap_prefetch(const struct hashmap *map, uint64_t key)
{
    if (map->count)
        __builtin_prefetch(&map->slots[home_of(map, key)]);
}

struct hashmap_entry *hashmap_add(struct hashmap *map, uint64_t key)
{
    struct hashmap_entry *entry = hashmap_find(map, key);
    if (entry)
        return entry;
    if (4 * map->count >= 3 * map->capacity && grow(map))
        return NULL;
    entry = slot_of(map, key);
    *entry = (struct hashmap_entry){.key = key, .number = 0};
    map->has_zero |= !key;
    map->count++;
    return entry;
}

int hashmap_put(struct hashmap *map, struct hashmap_entry entry)
{
    struct hashmap_entry *slot = hashmap_add(map, entry.key);
    if (!slot)
        return -ENOMEM;
    *slot = entry;
    return 0;
}

bool hashmap_remove(struct hashmap *map, uint64_t key)
{
    const struct hashmap_entry *entry = hashmap_find(map, key);
    if (!entry)
        return false;
    map->count--;
    if (!key) {
        map->has_zero = false;
        return true;
    }
    size_t mask = map->capacity - 1, gap = entry - map->slots;
    for (size_t at = (gap + 1) & mask; map->slots[at].key; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - gap) & mask)) {
            map->slots[gap] = map->slots[at];
            gap = at;
        }
    }
    map->slots[gap].key = 0;
    return true;
}

struct hashmap_entry *hashmap_next(const struct hashmap *map, const struct hashmap_entry *entry)
{
    size_t at = entry ? entry - map->slots + 1 : 0;
    while (at < map->capacity && !map->slots[at].key)
        at++;
    return at < map->capacity + map->has_zero ? &map->slots[at] : NULL;
}

void hashmap_free(struct hashmap *map)
{
    mem_free(map->slots);
    *map = (struct hashmap){0};
}
