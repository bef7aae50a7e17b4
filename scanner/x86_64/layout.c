/* Splits an x86-64 instruction into prefixes, opcode, ModRM, SIB, displacement and immediate.
 * The tables follow the opcode maps in volume 2, appendix A, of Intel's manual. */
#include "layout.h"

enum { LONGEST = 15 };

/* What follows an opcode. The names are two letters wide, so that the maps keep their shape. */
enum sequel {
    NO,                    /* nothing */
    IB,                    /* an immediate of 1 byte */
    IW,                    /* 2 */
    EN,                    /* 3: enter */
    ID,                    /* 4 */
    IZ,                    /* 4, or 2 at an operand size of 16 bits */
    IV,                    /* as wide as the operand */
    AD,                    /* as wide as an address */
    MR = X86_SEQUEL_MODRM, /* ModRM */
    MB = MR | IB,          /* ModRM and an immediate */
    MZ = MR | IZ,
    TB = MB | 16, /* the same, but only `test` has the immediate */
    TZ = MZ | 16,
    XX = X86_SEQUEL_SPECIAL, /* not an instruction */
    PF = 64,                 /* a prefix */
    ES = 96,                 /* an escape to another map */
};
enum { SEQUEL_IMMEDIATE = 7, SEQUEL_TEST_ONLY = 16 };

/* clang-format off */
const uint8_t x86_sequels[2][256] = {{
    MR, MR, MR, MR, IB, IZ, XX, XX, MR, MR, MR, MR, IB, IZ, XX, ES,
    MR, MR, MR, MR, IB, IZ, XX, XX, MR, MR, MR, MR, IB, IZ, XX, XX,
    MR, MR, MR, MR, IB, IZ, PF, XX, MR, MR, MR, MR, IB, IZ, PF, XX,
    MR, MR, MR, MR, IB, IZ, PF, XX, MR, MR, MR, MR, IB, IZ, PF, XX,
    PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF,
    NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO,
    XX, XX, ES, MR, PF, PF, PF, PF, IZ, MZ, IB, MB, NO, NO, NO, NO,
    IB, IB, IB, IB, IB, IB, IB, IB, IB, IB, IB, IB, IB, IB, IB, IB,
    MB, MZ, XX, MB, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR,
    NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, XX, NO, NO, NO, NO, NO,
    AD, AD, AD, AD, NO, NO, NO, NO, IB, IZ, NO, NO, NO, NO, NO, NO,
    IB, IB, IB, IB, IB, IB, IB, IB, IV, IV, IV, IV, IV, IV, IV, IV,
    MB, MB, IW, NO, ES, ES, MB, MZ, EN, NO, IW, NO, NO, IB, XX, NO,
    MR, MR, MR, MR, XX, ES, XX, NO, MR, MR, MR, MR, MR, MR, MR, MR,
    IB, IB, IB, IB, IB, IB, IB, IB, ID, ID, XX, IB, NO, NO, NO, NO,
    PF, NO, PF, PF, NO, NO, TB, TZ, NO, NO, NO, NO, NO, NO, MR, MR,
}, {
    MR, MR, MR, MR, XX, NO, NO, NO, NO, NO, XX, NO, XX, MR, NO, MB,
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR,
    MR, MR, MR, MR, XX, XX, XX, XX, MR, MR, MR, MR, MR, MR, MR, MR,
    NO, NO, NO, NO, NO, NO, XX, NO, ES, XX, ES, XX, XX, XX, XX, XX,
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR,
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR,
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR,
    MB, MB, MB, MB, MR, MR, MR, NO, MR, MR, MR, MR, MR, MR, MR, MR,
    ID, ID, ID, ID, ID, ID, ID, ID, ID, ID, ID, ID, ID, ID, ID, ID,
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR,
    NO, NO, NO, MR, MB, MR, XX, XX, NO, NO, NO, MR, MB, MR, MR, MR,
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MB, MR, MR, MR, MR, MR,
    MR, MR, MB, MR, MB, MB, MB, MR, NO, NO, NO, NO, NO, NO, NO, NO,
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR,
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR,
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR,
}};
/* clang-format on */

/* By a sequel's immediate, then by operand size: 32, 16, 64 and again 64 bits, as REX.W beats 0x66. */
static const uint8_t immediate_sizes[8][4] = {
    [IB] = {1, 1, 1, 1}, [IW] = {2, 2, 2, 2}, [EN] = {3, 3, 3, 3}, [ID] = {4, 4, 4, 4},
    [IZ] = {4, 2, 4, 4}, [IV] = {4, 2, 8, 8}, [AD] = {8, 8, 8, 8},
};

static const uint8_t prefix_bits[256] = {
    [0x26] = PREFIX_IDLE,  [0x2e] = PREFIX_IDLE,  [0x36] = PREFIX_IDLE, [0x3e] = PREFIX_IDLE,
    [0x64] = PREFIX_FS_GS, [0x65] = PREFIX_FS_GS, [0x66] = PREFIX_66,   [0x67] = PREFIX_67,
    [0xf0] = PREFIX_LOCK,  [0xf2] = PREFIX_F2,    [0xf3] = PREFIX_F3,
};

static bool is_rex(uint8_t byte)
{
    return (byte & 0xf0) == 0x40;
}

/* Returns where the prefixes end. A REX counts only as the last of them. */
static unsigned parse_prefixes(const uint8_t *bytes, struct x86_layout *out)
{
    unsigned at = 0;
    for (out->rex = 0; at < LONGEST && x86_sequels[MAP_PLAIN][bytes[at]] == PF; at++) {
        bool stray = at && is_rex(bytes[at - 1]);
        out->prefixes |= prefix_bits[bytes[at]] | (stray ? PREFIX_IDLE : 0);
        out->rex = is_rex(bytes[at]) ? bytes[at] & 15 : 0;
    }
    return at;
}

/* All instructions of a VEX or EVEX map have one sequel, but for those that mirror a legacy one. */
static unsigned vector_sequel(const struct x86_layout *insn)
{
    unsigned opcode = insn->opcode, legacy = x86_sequels[insn->map == MAP_0F][opcode];
    bool evex = insn->encoding == X86_EVEX;
    switch (insn->map) {
    case MAP_0F:
        return legacy == MR || legacy == MB ? legacy
               : opcode == 0x77             ? NO
               : (opcode & 0xf0) == 0x90    ? MR
                                            : XX;
    case MAP_0F38:
    case 5: /* half-precision and 8-bit floating point */
        return MR;
    case 6:
        return evex ? MR : XX;
    case MAP_0F3A:
        return MB;
    case MAP_APX:
        return !evex ? XX : opcode == 0x24 || opcode == 0x2c ? MB : legacy < XX && legacy & MR ? legacy : MR;
    default:
        return XX;
    }
}

/* `prefix` is a VEX or EVEX prefix. Returns its length. */
static unsigned parse_vector_prefix(const uint8_t *prefix, struct x86_layout *out)
{
    static const uint8_t implied[4] = {0, PREFIX_66, PREFIX_F3, PREFIX_F2};
    bool is_short = prefix[0] == 0xc5, evex = prefix[0] == 0x62;
    unsigned last = prefix[is_short ? 1 : 2], inverted = (uint8_t)~prefix[1] >> 5;
    out->encoding = evex ? X86_EVEX : X86_VEX;
    out->map = is_short ? MAP_0F : prefix[1] & (evex ? 7 : 31);
    out->rex = is_short ? inverted & REX_R : inverted | (last >> 4 & REX_W);
    out->prefixes |= implied[last & 3];
    out->extra_register = ~last >> 3 & 15;
    if (!evex) {
        out->vector_length = last >> 2 & 1;
        return is_short ? 2 : 3;
    }
    out->rex |= (prefix[1] & 8 ? REX_B4 : 0) | (prefix[1] & 16 ? 0 : REX_R4) | (last & 4 ? 0 : REX_X4);
    out->extra_register |= prefix[3] & 8 ? 0 : 16;
    /* Between registers the length bits may hold a rounding mode, which implies the full width. */
    bool rounds = prefix[3] & 16 && prefix[5] >= 0xc0;
    out->vector_length = out->map == MAP_APX ? 0 : rounds ? 2 : MIN(prefix[3] >> 5 & 3, 2);
    return 4;
}

/* Follows the escape at `*at` to the opcode, and returns that opcode's sequel. */
static unsigned parse_escape(const uint8_t *bytes, unsigned *at, struct x86_layout *out)
{
    const uint8_t *escape = bytes + *at;
    if (escape[0] == 0x0f) {
        bool longer = x86_sequels[MAP_0F][escape[1]] == ES;
        out->map = !longer ? MAP_0F : escape[1] == 0x38 ? MAP_0F38 : MAP_0F3A;
        out->opcode = bytes[ *at += 1 + longer];
        return !longer ? x86_sequels[MAP_0F][out->opcode] : out->map == MAP_0F38 ? MR : MB;
    }
    if (*at && is_rex(escape[-1]))
        return XX;
    if (escape[0] == 0xd5) {
        out->encoding = X86_REX2;
        out->rex = escape[1] & 0x7f;
        out->map = escape[1] >> 7;
        out->opcode = bytes[ *at += 2];
        return x86_sequels[out->map][out->opcode];
    }
    if (out->prefixes & (PREFIX_66 | PREFIX_F2 | PREFIX_F3 | PREFIX_LOCK))
        return XX;
    out->opcode = bytes[ *at += parse_vector_prefix(escape, out)];
    return vector_sequel(out);
}

/* Written for few branches: which fields an instruction has is too random to predict. */
static bool parse(const uint8_t *bytes, struct x86_layout *out)
{
    unsigned at = is_rex(bytes[0]), sequel = x86_sequels[MAP_PLAIN][bytes[at]];
    *out = (struct x86_layout){.rex = bytes[0] & -at & 15, .opcode = bytes[at]};
    if (sequel >= XX) {
        if (sequel == PF) {
            at = parse_prefixes(bytes, out);
            sequel = x86_sequels[MAP_PLAIN][out->opcode = bytes[at]];
        }
        if (sequel == ES)
            sequel = parse_escape(bytes, &at, out);
        if (sequel >= XX)
            return false;
    }
    unsigned has_modrm = sequel >> 3 & 1, modrm = bytes[at + 1] & -has_modrm, mode = modrm >> 6;
    unsigned has_sib = ((modrm & 7) == RSP) & (mode != 3), sib = bytes[at + 2] & -has_sib;
    unsigned no_base = (mode == 0) & (((modrm & 7) == RBP) | ((sib & 7) == RBP));
    unsigned displacement = (mode == 1) | ((mode == 2) | no_base) << 2;
    unsigned immediate =
        immediate_sizes[sequel & SEQUEL_IMMEDIATE][(out->prefixes & PREFIX_66) | (out->rex & REX_W) >> 2];
    if (sequel & SEQUEL_TEST_ONLY && modrm & 0x30)
        immediate = 0;
    if (out->prefixes & PREFIX_67 && sequel == AD)
        immediate = 4;
    out->has_modrm = has_modrm;
    out->modrm = modrm;
    out->sib = sib;
    out->head = at + 1 + has_modrm + has_sib;
    out->displacement_size = displacement;
    out->immediate_size = immediate;
    out->size = out->head + displacement + immediate;
    return true;
}

bool x86_parse(const uint8_t *bytes, size_t available, struct x86_layout *out)
{
    uint8_t padded[X86_READ_AHEAD];
    const uint8_t *source = bytes;
    if (available < X86_READ_AHEAD)
        source = memcpy(memset(padded, 0, sizeof padded), bytes, available);
    bool valid = parse(source, out);
    out->bytes = bytes;
    return valid && out->size <= MIN(available, LONGEST);
}
