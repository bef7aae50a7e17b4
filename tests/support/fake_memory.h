/* A target whose memory is one buffer of the test's, for readers of a runtime's heap. */
#pragma once

#include "os/target.h"

struct fake_memory {
    struct target target;
    struct code memory; /* all else fails to read */
    size_t reads;
};

static inline size_t fake_memory_read(struct target *target, uint64_t address, void *out, size_t size)
{
    struct fake_memory *fake = (struct fake_memory *)target;
    fake->reads++;
    if (!range_holds(code_range(fake->memory), address))
        return 0;
    size = MIN(size, code_range(fake->memory).end - address);
    memcpy(out, fake->memory.bytes + (address - fake->memory.address), size);
    return size;
}

static inline struct fake_memory fake_memory(struct code memory)
{
    static const struct target_calls calls = {.read = fake_memory_read};
    return (struct fake_memory){.target = {.calls = &calls}, .memory = memory};
}
