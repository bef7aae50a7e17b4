/* Numbers distinct keys from 0, in the order in which they come. A zeroed table is empty. */
#pragma once

#include "vec.h"

#define NO_ID UINT32_MAX

struct intern_key {
    size_t offset, size;
};

struct intern_slot {
    uint32_t hash, id; /* id + 1, or 0 in a free slot */
};

struct intern {
    struct bytes store;
    struct intern_keys VEC(struct intern_key) keys;
    struct intern_slot *slots;
    size_t slot_count;
};

/* A new key gets the number `intern_count` had before. */
uint32_t intern_add(struct intern *table, const void *key, size_t size);

/* Returns NO_ID for a key that was never added. */
uint32_t intern_find(const struct intern *table, const void *key, size_t size);

/* Aligned for uint64_t, with a NUL behind it, and valid until the next intern_add. `size` may be NULL. */
const void *intern_key(const struct intern *table, uint32_t id, size_t *size);

void intern_free(struct intern *table);

static inline uint32_t intern_count(const struct intern *table)
{
    return table->keys.count;
}

static inline uint32_t intern_text(struct intern *table, const char *text)
{
    return intern_add(table, text, strlen(text));
}

static inline uint32_t intern_pair(struct intern *table, uint32_t a, uint32_t b)
{
    return intern_add(table, (uint32_t[]){a, b}, 2 * sizeof a);
}
