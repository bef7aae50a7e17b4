/* What tells an instruction set's code from data: the bytes that compilers emit often, and chance seldom. */
#pragma once

#include "decoder.h"

struct code_evidence {
    unsigned unit;     /* instructions start at multiples of this */
    uint32_t prologue; /* the first four bytes of a function that keeps a frame pointer */
    /* The first offset from `offset` on at which a very common instruction may start, or `code.size`. */
    size_t (*seek)(struct code code, size_t offset);
    /* The same for fewer instructions, and fast enough for whole heaps. */
    size_t (*skim)(struct code code, size_t offset);
    /* Passes, faster than the decoder would, `count` instructions that have FLOW_NEXT and no flag,
     * and returns the offset behind them. It may stop at any, and may be NULL. */
    size_t (*skip)(struct code code, size_t offset, unsigned *count);
    /* Roughly log2 of how much likelier `insn`, which is at `bytes`, is in code than in data. */
    int (*weigh)(const uint8_t *bytes, struct insn insn);
    /* Whether `insn` saves a register that calls preserve, as the first of a function often does. */
    bool (*saves)(const uint8_t *bytes, struct insn insn);
    /* Whether the indirect jump at `offset` goes through a table by a byte that was just loaded. */
    bool (*dispatches)(struct code code, size_t offset);
};

extern const struct code_evidence evidence_x86_64, evidence_aarch64;

/* That of its instruction set, or NULL if `decoder` is. */
const struct code_evidence *decoder_evidence(const struct decoder *decoder);
