/* Numbers distinct keys of any length from 0, in the order in which they come. A zeroed table is empty. */
#pragma once

#include "hashmap.h"
#include "vec.h"

#define NO_ID UINT32_MAX

struct intern_key {
    size_t offset, size;
};

struct intern {
    struct bytes store;
    struct intern_keys VEC(struct intern_key) keys;
    struct hashmap ids; /* by the key's hash */
};

/* A new key gets the number `intern_count` had before. Returns NO_ID when memory is short. */
uint32_t intern_put(struct intern *table, const void *key, size_t size);

enum { INTERN_BATCH = 32 };

/* intern_put for up to INTERN_BATCH keys that lie at those places in `bytes`. In a large table this is
 * quicker, as their cache misses overlap. Returns 0 or -ENOMEM. */
int intern_put_batch(struct intern *table, const void *bytes, const struct intern_key *keys, size_t count,
                     uint32_t *ids);

/* Returns NO_ID for a key that was never added. */
uint32_t intern_find(const struct intern *table, const void *key, size_t size);

/* Aligned for uint64_t, with a NUL behind it, and valid until a key is added. `size` may be NULL. */
const void *intern_key(const struct intern *table, uint32_t id, size_t *size);

void intern_free(struct intern *table);

static inline uint32_t intern_count(const struct intern *table)
{
    return table->keys.count;
}
