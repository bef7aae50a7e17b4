/* Follows one learned path through a process's memory. Any read may fail or bring garbage. */
#pragma once

#include "learned.h"
#include "os/target.h"

enum {
    LEARNED_TEXT_LIMIT = 255,
    LARGEST_EXTENT = 1 << 20,
};

/* A process's memory, of which `held` is at hand and costs no system call. */
struct held_memory {
    struct target *target;
    struct code held;
    const struct ranges *regions; /* NULL, or a few that hold all its mappings */
};

/* Whether a program could have memory there. */
static inline bool may_be_pointer(uint64_t value)
{
    return value >= UINT64_C(1) << 16 && value < UINT64_C(1) << 48;
}

static inline bool held_may_read(const struct held_memory *memory, uint64_t address)
{
    if (!memory->regions)
        return may_be_pointer(address);
    vec_each (region, memory->regions)
        if (range_holds(*region, address))
            return true;
    return false;
}

/* The little-endian number of `width` bytes at `address`, or 0 if it cannot be read. */
uint64_t held_number(const struct held_memory *memory, uint64_t address, size_t width);

/* Where the first `count` loads of `chain` lead from `address`, or 0. */
uint64_t chain_walk(const struct held_memory *memory, const struct text_chain *chain, int count,
                    uint64_t address);

/* Copies the text that `chain` leads to, with a NUL. Returns false if there is none that could be a name. */
bool chain_text(const struct held_memory *memory, const struct text_chain *chain, uint64_t address,
                char out[static LEARNED_TEXT_LIMIT + 1]);

/* The size of the code at `start` by the extent of `path`, whose anchor is at `record`; or 0. */
uint64_t path_extent(const struct held_memory *memory, const struct name_path *path, uint64_t record,
                     uint64_t start);
