/* The fields of an x86-64 instruction, found by the encoding rules alone. These hold for vector and
 * APX instructions that Capstone does not know, and give the same answer whatever its version. */
#pragma once

#include "basics.h"

#include <string.h>

enum x86_encoding { X86_LEGACY, X86_REX2, X86_VEX, X86_EVEX };
enum x86_map { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A, MAP_APX };
enum x86_rex { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, REX_B4 = 0x10, REX_X4 = 0x20, REX_R4 = 0x40 };
enum x86_register { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, X86_NO_REGISTER = 32, X86_RIP };

enum x86_prefix_bit {
    PREFIX_66 = 1 << 0,
    PREFIX_F3 = 1 << 1,
    PREFIX_F2 = 1 << 2,
    PREFIX_67 = 1 << 3,
    PREFIX_LOCK = 1 << 4,
    PREFIX_FS_GS = 1 << 5,
    PREFIX_IDLE = 1 << 6, /* has no effect in 64-bit mode: another segment, or a REX out of place */
};

struct x86_layout {
    const uint8_t *bytes;
    uint8_t size;
    uint8_t head; /* how many bytes come before the displacement and the immediate */
    uint8_t displacement_size, immediate_size;
    uint8_t encoding, prefixes, rex, map, opcode;
    uint8_t has_modrm, modrm, sib;
    uint8_t extra_register; /* the one that VEX and EVEX add */
    uint8_t vector_length;  /* 0, 1 or 2, for 128, 256 or 512 bits */
};

/* Parsing reads ahead unchecked: a run of prefixes, then at most EVEX, opcode, ModRM and SIB. */
enum { X86_READ_AHEAD = 24 };

/* What follows each opcode of the first two maps. */
extern const uint8_t x86_sequels[2][256] __attribute__((visibility("hidden")));
enum { X86_SEQUEL_MODRM = 8, X86_SEQUEL_SPECIAL = 32 /* and above: no opcode */ };

/* The `head` of the instruction that starts with the bytes of `word`, if it is of those two maps and
 * has no prefix but REX, as most are. Otherwise 0. */
static inline unsigned x86_simple_head(uint64_t word)
{
    unsigned has_rex = (word & 0xf0) == 0x40;
    word >>= 8 * has_rex;
    unsigned escapes = (uint8_t)word == 0x0f;
    word >>= 8 * escapes;
    unsigned sequel = x86_sequels[escapes][(uint8_t)word], modrm = (uint8_t)(word >> 8);
    unsigned has_modrm = !!(sequel & X86_SEQUEL_MODRM),
             has_sib = has_modrm & ((modrm & 7) == RSP) & (modrm < 0xc0);
    return sequel >= X86_SEQUEL_SPECIAL ? 0 : has_rex + escapes + 1 + has_modrm + has_sib;
}

/* The same for one with a VEX or EVEX prefix, though it may be too long: it counts a ModRM for all. */
static inline unsigned x86_vector_head(uint64_t word)
{
    unsigned prefix = (uint8_t)word == 0xc5 ? 2 : (uint8_t)word == 0xc4 ? 3 : (uint8_t)word == 0x62 ? 4 : 0;
    unsigned modrm = (uint8_t)(word >> 8 * (prefix + 1));
    return prefix ? prefix + 2 + (((modrm & 7) == RSP) & (modrm < 0xc0)) : 0;
}

/* Returns false if the `available` bytes start with no whole instruction. */
bool x86_parse(const uint8_t *bytes, size_t available, struct x86_layout *out);

static inline int64_t x86_signed_field(const uint8_t *field, unsigned size)
{
    int16_t two;
    int32_t four;
    int64_t eight;
    if (size == 1)
        return (int8_t)*field;
    if (size == 4)
        return memcpy(&four, field, 4), four;
    if (size == 8)
        return memcpy(&eight, field, 8), eight;
    return size ? (memcpy(&two, field, 2), two) : 0;
}

static inline int64_t x86_displacement(const struct x86_layout *insn)
{
    return x86_signed_field(insn->bytes + insn->head, insn->displacement_size);
}

static inline int64_t x86_immediate(const struct x86_layout *insn)
{
    return x86_signed_field(insn->bytes + insn->size - insn->immediate_size, insn->immediate_size);
}

/* The middle field of ModRM, where it extends the opcode. */
static inline unsigned x86_extension(const struct x86_layout *insn)
{
    return insn->modrm >> 3 & 7;
}

static inline bool x86_has_memory(const struct x86_layout *insn)
{
    return insn->has_modrm && insn->modrm < 0xc0;
}

static inline bool x86_is_rip_relative(const struct x86_layout *insn)
{
    return (insn->modrm & 0xc7) == 5;
}

/* A register's number, from its three low bits and the `bit` of REX and of REX2 that extend them. */
static inline unsigned x86_widen(const struct x86_layout *insn, unsigned low, enum x86_rex bit)
{
    return (low & 7) | (insn->rex & bit ? 8 : 0) | (insn->rex & bit << 4 ? 16 : 0);
}

static inline unsigned x86_reg_field(const struct x86_layout *insn)
{
    return x86_widen(insn, insn->modrm >> 3, REX_R);
}

/* The second register of an instruction with no memory operand. */
static inline unsigned x86_rm_field(const struct x86_layout *insn)
{
    return x86_widen(insn, insn->has_modrm ? insn->modrm : insn->opcode, REX_B);
}

/* The base and the index of a memory operand, as an enum x86_register. */
static inline unsigned x86_base(const struct x86_layout *insn)
{
    if ((insn->modrm & 7) != RSP)
        return x86_is_rip_relative(insn) ? X86_RIP : x86_widen(insn, insn->modrm, REX_B);
    return insn->modrm < 0x40 && (insn->sib & 7) == RBP ? X86_NO_REGISTER : x86_widen(insn, insn->sib, REX_B);
}

static inline unsigned x86_index(const struct x86_layout *insn)
{
    unsigned index = (insn->modrm & 7) == RSP ? x86_widen(insn, insn->sib >> 3, REX_X) : RSP;
    return index == RSP ? X86_NO_REGISTER : index;
}
