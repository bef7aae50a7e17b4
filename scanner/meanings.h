/* What Capstone says of an instruction, behind a cache: it takes twenty times as long as finding the
 * instruction's fields, and generated code repeats a few thousand forms. */
#pragma once

#include "isa.h"

struct meaning {
    uint32_t writes; /* general registers, a bit for each DWARF number */
    bool known;
    bool privileged;
};

enum { MEANING_SLOT_BITS = 12 };

/* Starts zeroed. */
struct meanings {
    csh handle;
    cs_insn *scratch;
    struct meaning_slot {
        uint64_t key;
        struct meaning meaning;
    } slots[1 << MEANING_SLOT_BITS];
};

/* Returns 0, -ENOMEM, or -ENOTSUP if this build of Capstone lacks the instruction set. */
int meanings_open(struct meanings *meanings, const struct isa *isa);
void meanings_close(struct meanings *meanings);

struct meaning meanings_ask(struct meanings *meanings, const struct isa *isa, const uint8_t *bytes,
                            size_t size);

/* Instructions with one `key`, which is not 0, must mean the same. */
static inline struct meaning meanings_get(struct meanings *meanings, const struct isa *isa, uint64_t key,
                                          const uint8_t *bytes, size_t size)
{
    struct meaning_slot *slot =
        &meanings->slots[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MEANING_SLOT_BITS)];
    if (slot->key != key)
        *slot = (struct meaning_slot){key, meanings_ask(meanings, isa, bytes, size)};
    return slot->meaning;
}
