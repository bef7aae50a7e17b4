/* An x86-64 instruction's share of a fingerprint, and its traits.
 * A change to a shape changes fingerprints: see FINGERPRINT_VERSION. */
#include "x86_64.h"

/* Shapes that several encodings share, since a compiler chooses among them by distance. */
enum { SHAPE_BRANCH = 1 << 8, SHAPE_CALL = 2 << 8, SHAPE_LOAD_CONSTANT = 3 << 8 };

enum property {
    STACK = 1 << 0,          /* it moves rsp without naming it */
    NAMES_REGISTER = 1 << 1, /* in its opcode */
    COMPUTES = 1 << 2,       /* its immediate is no address */
    GROUP_1 = 1 << 3,        /* the same, unless it is cmp */
    SPECIAL = 1 << 4,
};

static const uint8_t plain_properties[256] = {
    [0x05] = COMPUTES,
    [0x0d] = COMPUTES,
    [0x25] = COMPUTES,
    [0x2d] = COMPUTES,
    [0x35] = COMPUTES,
    [0x50 ... 0x5f] = STACK,
    [0x68] = STACK,
    [0x69] = COMPUTES,
    [0x6a] = STACK,
    [0x81] = GROUP_1,
    [0x86 ... 0x87] = SPECIAL,
    [0x8f] = STACK,
    [0x90 ... 0x97] = NAMES_REGISTER,
    [0x9c ... 0x9d] = STACK,
    [0xa9] = COMPUTES,
    [0xb0 ... 0xbf] = NAMES_REGISTER,
    [0xc8 ... 0xc9] = STACK,
    [0xd8 ... 0xdf] = SPECIAL,
    [0xf7] = COMPUTES,
    [0xff] = SPECIAL,
};

/* Moves, logic and conversions do not count: compilers use them to copy, clear and spill. */
enum arithmetic {
    NONE,
    REAL /* scalar with F2 or F3 */,
    FUSED /* scalar if odd */,
    PACKED_REAL,
    INTEGER,
    TILE
};

static const uint8_t arithmetic_kinds[3][256] = {
    [MAP_0F] = {[0x51 ... 0x53] = REAL,
                [0x58 ... 0x59] = REAL,
                [0x5c ... 0x5f] = REAL,
                [0x64 ... 0x66] = INTEGER,
                [0x71 ... 0x76] = INTEGER,
                [0x7c ... 0x7d] = PACKED_REAL,
                [0xd1 ... 0xd5] = INTEGER,
                [0xd8 ... 0xda] = INTEGER,
                [0xdc ... 0xde] = INTEGER,
                [0xe0 ... 0xe5] = INTEGER,
                [0xe8 ... 0xea] = INTEGER,
                [0xec ... 0xee] = INTEGER,
                [0xf1 ... 0xf6] = INTEGER,
                [0xf8 ... 0xfe] = INTEGER},
    [MAP_0F38] = {[0x00 ... 0x0b] = INTEGER,
                  [0x28 ... 0x29] = INTEGER,
                  [0x37 ... 0x40] = INTEGER,
                  [0x45 ... 0x47] = INTEGER,
                  [0x50 ... 0x53] = INTEGER,
                  [0x5c] = TILE,
                  [0x5e] = TILE,
                  [0x96 ... 0x97] = PACKED_REAL,
                  [0x98 ... 0x9f] = FUSED,
                  [0xa6 ... 0xa7] = PACKED_REAL,
                  [0xa8 ... 0xaf] = FUSED,
                  [0xb6 ... 0xb7] = PACKED_REAL,
                  [0xb8 ... 0xbf] = FUSED,
                  [0xdc ... 0xdf] = INTEGER},
};

static unsigned arithmetic_traits(const struct x86_layout *insn)
{
    /* Maps 5 and 6 repeat the first two for half precision. */
    unsigned map = insn->map > MAP_APX ? insn->map - MAP_APX : insn->map;
    unsigned vector = TRAIT_VECTOR_128 << insn->vector_length;
    /* Whatever moves more than 128 bits at a time was vectorized on purpose. */
    unsigned otherwise = insn->vector_length && insn->has_modrm && (insn->opcode & 0xf0) != 0x40 ? vector : 0;
    switch (map <= MAP_0F38 ? arithmetic_kinds[map][insn->opcode] : NONE) {
    case REAL:
        return TRAIT_FLOAT | (insn->prefixes & (PREFIX_F2 | PREFIX_F3) ? 0 : vector);
    case FUSED:
        return TRAIT_FLOAT | (insn->opcode & 1 ? 0 : vector);
    case PACKED_REAL:
        return TRAIT_FLOAT | vector;
    case INTEGER:
        return vector;
    case TILE:
        return TRAIT_MATRIX;
    default:
        return otherwise;
    }
}

static unsigned escaped_traits(const struct x86_layout *insn)
{
    if (insn->map == MAP_0F && insn->opcode == 0x05)
        return TRAIT_SYSCALL;
    bool is_bswap = insn->map == MAP_0F && (insn->opcode & 0xf8) == 0xc8;
    return is_bswap || x86_writes_extra_register(insn) ? TRAIT_FRAME : arithmetic_traits(insn);
}

static unsigned special_traits(const struct x86_layout *insn)
{
    if (insn->opcode == 0xff)
        return x86_extension(insn) == 6 ? TRAIT_FRAME : 0; /* push */
    if (insn->opcode >= 0xd8)
        return TRAIT_FLOAT;
    return x86_has_memory(insn) ? TRAIT_ATOMIC : 0; /* xchg */
}

static unsigned frame_traits(const struct x86_layout *insn, unsigned properties)
{
    /* With no branches, as in parsing. rsp and rbp differ in their lowest bit only. */
    unsigned low = insn->has_modrm ? insn->modrm : insn->opcode, near = !(insn->rex & REX_B);
    bool as_reg = ((insn->modrm & 0x30) == 0x20) & !(insn->rex & REX_R);
    bool as_rm = ((insn->modrm >= 0xc0) | !!(properties & NAMES_REGISTER)) & ((low & 6) == RSP) & near;
    bool local = ((insn->modrm & 0xc7) == 0x45) & near & !!(insn->rex & REX_W) &
                 ((insn->bytes[insn->head - !insn->displacement_size] & 0x87) == 0x80);
    return (as_reg | as_rm | (properties & STACK)) * TRAIT_FRAME | local * TRAIT_FRAME_LOCAL;
}

static bool loads_constant(const struct x86_layout *insn)
{
    return insn->map == MAP_PLAIN &&
           ((insn->opcode & 0xf8) == 0xb8 || (insn->opcode == 0xc7 && insn->modrm >= 0xc0));
}

static uint64_t shape_of_operands(const struct x86_layout *insn, unsigned properties)
{
    uint64_t operation = insn->opcode | insn->map << 8 | insn->prefixes << 16 | insn->vector_length << 24;
    uint64_t registers = insn->modrm | insn->sib << 8 | insn->rex << 16 | insn->extra_register << 24;
    uint64_t shape = shape_mix(operation << 32, ~registers);
    if (insn->displacement_size == 1)
        shape += insn->bytes[insn->head];
    else if (insn->displacement_size && insn->modrm >= 0x80)
        shape += shape_of_constant(x86_displacement(insn));
    if (!insn->immediate_size)
        return shape;
    bool computes = properties & COMPUTES || (properties & GROUP_1 && x86_extension(insn) != 7);
    int64_t immediate = x86_immediate(insn);
    return shape_mix(shape, computes || insn->immediate_size == 1 ? (uint64_t)immediate
                                                                  : shape_of_constant(immediate));
}

static uint64_t shape_of(const struct x86_layout *insn, struct insn classified, unsigned properties)
{
    switch (classified.flow) {
    case FLOW_BRANCH:
        return SHAPE_BRANCH | (insn->opcode & 15);
    case FLOW_CALL:
        return SHAPE_CALL;
    case FLOW_JUMP:
        return 0;
    default:
        return classified.flags & INSN_NOP ? 0 : shape_of_operands(insn, properties);
    }
}

void x86_examine(struct code code, size_t offset, struct step *out)
{
    struct x86_layout insn;
    if (!x86_parse(code.bytes + offset, code.size - offset, &insn)) {
        *out = (struct step){.insn = {.size = 1, .flow = FLOW_INVALID}};
        return;
    }
    out->insn = x86_classify(&insn, code.address + offset);
    unsigned properties = insn.map == MAP_PLAIN ? plain_properties[insn.opcode] : 0;
    unsigned traits = frame_traits(&insn, properties);
    if (insn.map != MAP_PLAIN)
        traits |= escaped_traits(&insn);
    else if (properties & SPECIAL)
        traits |= special_traits(&insn);
    /* A locked no-op on the stack is a fence. */
    if (insn.prefixes & PREFIX_LOCK && x86_base(&insn) != RSP)
        traits |= TRAIT_ATOMIC;
    if (out->insn.flags & INSN_PC_OPERAND) {
        bool loads_word =
            insn.map == MAP_PLAIN && (insn.opcode == 0xff || (insn.opcode == 0x8b && insn.rex & REX_W));
        traits |= out->insn.flags & INSN_ADDRESS ? TRAIT_CONSTANT : loads_word ? TRAIT_SLOT : 0;
    }
    if (loads_constant(&insn)) {
        out->insn.target = x86_immediate(&insn);
        out->shape = shape_mix(shape_mix(SHAPE_LOAD_CONSTANT, x86_rm_field(&insn)),
                               shape_of_constant(out->insn.target));
        traits |= TRAIT_CONSTANT;
    } else {
        out->shape = shape_of(&insn, out->insn, properties);
    }
    out->traits = traits;
}
