/* What the files of the AArch64 scanner share: the classes of the A64 encoding, and its fields.
 * A general register's number is its DWARF number too. */
#pragma once

#include "dwarf_constants.h"
#include "scanner/decode_cache.h"

#include <string.h>

enum { A64_SIZE = 4, A64_FP = DWARF_AARCH64_FP, A64_LR = DWARF_AARCH64_LR, A64_SP = DWARF_AARCH64_SP };

/* A class is the words that have `value` in the bits of `mask`. */
#define A64_CLASS(mask, value) (UINT64_C(mask) << 32 | (value))

#define A64_ADR A64_CLASS(0x9f000000, 0x10000000)
#define A64_ADRP A64_CLASS(0x9f000000, 0x90000000)
#define A64_ADD_IMMEDIATE A64_CLASS(0xff800000, 0x91000000) /* 64 bits wide */
#define A64_SUB_IMMEDIATE A64_CLASS(0xff800000, 0xd1000000)
#define A64_MOVN_MOVZ A64_CLASS(0x3f800000, 0x12800000)
#define A64_MOVK A64_CLASS(0x7f800000, 0x72800000)
#define A64_IMMEDIATE_GROUP A64_CLASS(0x1c000000, 0x10000000)
#define A64_REGISTER_GROUP A64_CLASS(0x0e000000, 0x0a000000)
#define A64_BRANCH_GROUP A64_CLASS(0x1c000000, 0x14000000) /* with the system instructions */
#define A64_SVE_GROUP A64_CLASS(0x1e000000, 0x04000000)
#define A64_SME_GROUP A64_CLASS(0x9e000000, 0x80000000)
#define A64_LITERAL A64_CLASS(0x3b000000, 0x18000000)
#define A64_PAIR A64_CLASS(0x3a000000, 0x28000000)
#define A64_UNSIGNED_OFFSET A64_CLASS(0x3b000000, 0x39000000)
#define A64_SIGNED_OFFSET A64_CLASS(0x3b200000, 0x38000000) /* also pre- and post-indexed */
#define A64_LOAD_WORD A64_CLASS(0xffc00000, 0xf9400000)     /* at an unsigned offset */
#define A64_EXCLUSIVE A64_CLASS(0x3f000000, 0x08000000)     /* also ordered, and compare and swap */
#define A64_ATOMIC A64_CLASS(0x3f200c00, 0x38200000)
#define A64_B_COND A64_CLASS(0xff000000, 0x54000000)
#define A64_TBZ_TBNZ A64_CLASS(0x7e000000, 0x36000000)
#define A64_SVC A64_CLASS(0xffe0001f, 0xd4000001)
#define A64_HINT A64_CLASS(0xfffff01f, 0xd503201f)
#define A64_SIGN_RETURN A64_CLASS(0xffffff1f, 0xd503231f) /* paciasp, autiasp and their kin */

static inline bool a64_is(uint32_t word, uint64_t class)
{
    return (word & class >> 32) == (uint32_t) class;
}

static inline uint32_t a64_field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((UINT32_C(1) << width) - 1);
}

static inline int64_t a64_signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return (a64_field(word, lowest, width) ^ sign) - sign;
}

/* The destination, or the register that is loaded or stored. */
static inline unsigned a64_rd(uint32_t word)
{
    return a64_field(word, 0, 5);
}

/* The first source, or the base of an address. */
static inline unsigned a64_rn(uint32_t word)
{
    return a64_field(word, 5, 5);
}

static inline uint32_t a64_word(struct code code, size_t offset)
{
    uint32_t word;
    memcpy(&word, code.bytes + offset, sizeof word);
    return word;
}

/* How many instructions may stand between the pieces of an address. */
enum { A64_PIECES_WITHIN = 8 };

/* Whether `word` adds the low 12 bits of an address to its page in `reg`. */
static inline bool a64_completes_page(uint32_t word, unsigned reg)
{
    return a64_rn(word) == reg && (a64_is(word, A64_ADD_IMMEDIATE) || a64_is(word, A64_UNSIGNED_OFFSET));
}

/* Beside enum insn_flag: it loads the 64 bits at `target`; it starts to build the constant `target`. */
enum { A64_LOADS_WORD = 1 << 14, A64_CONSTANT = 1 << 15 };

/* The instruction at `offset`, as far as it can be told without Capstone. */
struct insn a64_classify(struct code code, size_t offset);

struct insn_info a64_insn_info(struct decode_cache *cache, uint32_t word);

/* Members of struct isa. */
size_t a64_examine(struct decode_cache *cache, const struct code *code, size_t offset, struct step *out);
size_t a64_effects(struct decode_cache *cache, const struct code *code, size_t offset,
                   struct effect out[MOST_EFFECTS]);
