/* A hash map from 64-bit keys, any of them, to numbers or pointers. A zeroed one is empty.
 * Adding or removing a key invalidates the entries that it has returned. For longer keys, see intern.h. */
#pragma once

#include "basics.h"

struct hashmap_entry {
    uint64_t key;
    union {
        void *pointer;
        uint64_t number;
    };
};

struct hashmap {
    struct hashmap_entry *slots; /* `capacity` of them, free if their key is 0, and then one for that key */
    size_t count, capacity;
    bool has_zero;
};

/* The entry of `key`, or NULL. */
struct hashmap_entry *hashmap_find(const struct hashmap *map, uint64_t key);

/* Says that `key` will be looked for soon. */
void hashmap_prefetch(const struct hashmap *map, uint64_t key);

/* The entry of `key`, which is added with the value 0 if it is new. Returns NULL when memory is short. */
struct hashmap_entry *hashmap_add(struct hashmap *map, uint64_t key);

/* Adds or replaces. Returns 0 or -ENOMEM. */
int hashmap_put(struct hashmap *map, struct hashmap_entry entry);

/* Returns whether `key` was there. */
bool hashmap_remove(struct hashmap *map, uint64_t key);

/* The entry after `entry`, or the first for NULL, in no useful order. Returns NULL at the end. */
struct hashmap_entry *hashmap_next(const struct hashmap *map, const struct hashmap_entry *entry);

/* Leaves it empty and ready for use. */
void hashmap_free(struct hashmap *map);

/* The pointer that `key` has, or NULL. */
static inline void *hashmap_pointer(const struct hashmap *map, uint64_t key)
{
    const struct hashmap_entry *entry = hashmap_find(map, key);
    return entry ? entry->pointer : NULL;
}

/* The body may change values, but not the map. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `entry` is declared */
#define hashmap_each(entry, map)                                                                             \
    for (struct hashmap_entry *entry = hashmap_next(map, NULL); entry; entry = hashmap_next(map, entry))
/* NOLINTEND(bugprone-macro-parentheses) */
