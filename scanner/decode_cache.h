/* What Capstone says of an instruction, behind a cache: it takes twenty times as long as finding the
 * instruction's fields, and generated code repeats a few thousand forms. */
#pragma once

#include "isa.h"
#include "x86_64/form.h"

struct insn_info {
    uint32_t writes; /* general registers, a bit for each DWARF number */
    bool known;
    bool privileged;
};

enum { INSN_INFO_BITS = 12 };

/* Starts zeroed. */
struct decode_cache {
    const struct isa *isa;
    struct x86_forms x86_forms;
    csh handle;
    cs_insn *scratch;
    struct insn_info_slot {
        uint64_t key;
        struct insn_info info;
    } slots[1 << INSN_INFO_BITS];
};

/* Returns 0, -ENOMEM, or -ENOTSUP if this build of Capstone lacks the instruction set. */
int decode_cache_open(struct decode_cache *cache, const struct isa *isa);
void decode_cache_close(struct decode_cache *cache);

struct insn_info decode_cache_ask(struct decode_cache *cache, const uint8_t *bytes, size_t size);

/* Instructions with one `key`, which is not 0, must mean the same. */
static inline struct insn_info decode_cache_get(struct decode_cache *cache, uint64_t key,
                                                const uint8_t *bytes, size_t size)
{
    struct insn_info_slot *slot = &cache->slots[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - INSN_INFO_BITS)];
    if (slot->key != key)
        *slot = (struct insn_info_slot){key, decode_cache_ask(cache, bytes, size)};
    return slot->info;
}
