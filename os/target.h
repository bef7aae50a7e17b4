/* A process, as code that must work on any of them sees it: this one, another one, or a fake in a unit test.
 */
#pragma once

#include "os/maps.h"

struct target;

/* Only `read` is in every target: one for a signal handler has no other. */
struct target_calls {
    /* Copies up to the first page that cannot be read, and returns how many bytes that was. */
    size_t (*read)(struct target *target, uint64_t address, void *out, size_t size);
    /* Makes the answers about mappings at least as new as this call. Returns 0, or why there will be none. */
    int (*refresh_mappings)(struct target *target);
    /* Finds the first mapping that ends after `address` and has all bits of `prot`. Its path is valid until
     * the next call. */
    bool (*find_mapping)(struct target *target, uint64_t address, int prot, struct mapping *mapping);
    void (*close)(struct target *target);
};

struct target {
    const struct target_calls *calls;
    int pid;
};

/* Another process, which we have the right to read. Returns NULL, and sets errno, if it cannot be opened. */
struct target *target_open_process(int pid);

static inline size_t target_read(struct target *target, uint64_t address, void *out, size_t size)
{
    return target->calls->read(target, address, out, size);
}

static inline bool target_read_all(struct target *target, uint64_t address, void *out, size_t size)
{
    return target_read(target, address, out, size) == size;
}

/* The value at `address`, or 0 if it cannot be read. */
#define target_get(target, type, address)                                                                    \
    ({                                                                                                       \
        type got_;                                                                                           \
        target_read_all(target, address, &got_, sizeof got_) ? got_ : (type)0;                               \
    })

static inline int target_refresh_mappings(struct target *target)
{
    return target->calls->refresh_mappings(target);
}

static inline bool target_find_mapping(struct target *target, uint64_t address, int prot,
                                       struct mapping *mapping)
{
    return target->calls->find_mapping(target, address, prot, mapping);
}

/* Accepts NULL. */
static inline void target_close(struct target *target)
{
    if (target)
        target->calls->close(target);
}
