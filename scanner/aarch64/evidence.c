/* The evidence that bytes are AArch64 code, by the top bits of each word.
 * Pointers and small numbers fall in the unallocated space, so they fail to decode anyway. */
#include "scanner/evidence.h"

static uint32_t word_at(const uint8_t *bytes)
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

enum { RARE = -2, COMMON = 4, VERY_COMMON = 6, REGISTER_JUMP = 12 };

static int weigh_word(uint32_t word)
{
    int32_t distance = (int32_t)(word << 6) >> 6;
    switch (word >> 24) {
    case 0xd6: /* br, blr, ret */
        return (word & 0x009ff000) == 0x001f0000 ? REGISTER_JUMP : RARE;
    case 0xf8 ... 0xf9: /* loads and stores */
    case 0xa8 ... 0xa9:
    case 0xb8 ... 0xb9:
    case 0x91: /* add, sub, cmp */
    case 0xd1:
    case 0xf1:
    case 0x8b:
    case 0xcb:
    case 0xeb:
    case 0xaa: /* moves */
    case 0xd2:
    case 0xf2:
        return COMMON;
    case 0x54: /* b.cond, and a capital T */
    case 0x58: /* ldr of a literal */
    case 0xb4 ... 0xb5:
        return (word >> 16 & 0xff) == 0 || (word >> 16 & 0xff) == 0xff ? VERY_COMMON : 0;
    case 0x14 ... 0x17: /* b, bl */
    case 0x94 ... 0x97:
        return distance > -0x40000 && distance < 0x40000 ? VERY_COMMON : 1;
    case 0x0b: /* the same on 32 bits, logic, selects, floating point */
    case 0x11 ... 0x13:
    case 0x1a ... 0x1b:
    case 0x1e ... 0x1f:
    case 0x8a:
    case 0x90:
    case 0x92 ... 0x93:
    case 0x9a ... 0x9b:
    case 0x9e:
    case 0xb1 ... 0xb2:
    case 0xb6 ... 0xb7:
    case 0xca:
    case 0xd3:
    case 0xd5:
    case 0xfc ... 0xfd:
        return 2;
    case 0x2a ... 0x2b: /* text has these too */
    case 0x31 ... 0x39:
    case 0x4a ... 0x4f:
    case 0x51 ... 0x53:
    case 0x6b:
    case 0x6d ... 0x6e:
    case 0x71 ... 0x72:
    case 0x78 ... 0x79:
        return 0;
    default:
        return RARE;
    }
}

static size_t seek(struct code code, size_t offset)
{
    for (offset = align_up(code.address + offset, 4) - code.address; offset + 4 <= code.size; offset += 4)
        if (code.bytes[offset + 3] && weigh_word(word_at(code.bytes + offset)) >= COMMON)
            return offset;
    return code.size;
}

static int weigh(const uint8_t *bytes, struct insn insn)
{
    return insn.flags & INSN_NOP || insn.flow == FLOW_TRAP ? 0 : weigh_word(word_at(bytes));
}

/* stp or str that lowers sp. */
static bool saves(const uint8_t *bytes, struct insn insn)
{
    (void)insn;
    uint32_t word = word_at(bytes);
    return (word & 0xffe003e0) == 0xa9a003e0 || (word & 0xfff00fe0) == 0xf8100fe0;
}

static bool dispatches(struct code code, size_t offset)
{
    enum { LOAD_DISTANCE = 8 * 4 };
    bool indexed = false;
    for (size_t back = 4; back <= MIN(offset, LOAD_DISTANCE); back += 4) {
        uint32_t word = word_at(code.bytes + offset - back);
        if (indexed && (word & 0xfec00000) == 0x38400000) /* ldrb */
            return true;
        indexed |= (word & 0xffe01c00) == 0xf8601800; /* ldr x, [base, index, 3] */
    }
    return false;
}

const struct code_evidence evidence_aarch64 = {
    4, 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */, seek, seek, NULL, weigh, saves, dispatches};
