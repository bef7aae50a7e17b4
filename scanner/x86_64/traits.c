/* What an x86-64 instruction does, as far as a function's name and its CFI care.
 * Traits come from the opcode maps, which also hold for vector instructions newer than Capstone. */
#include "x86_64.h"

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

static unsigned work_traits(const struct x86_layout *insn)
{
    if (insn->prefixes & PREFIX_LOCK) /* on the stack, it is a fence */
        return x86_base(insn) == RSP ? 0 : TRAIT_ATOMIC;
    if (insn->map == MAP_0F && insn->opcode == 0x05)
        return TRAIT_SYSCALL;
    if (insn->map != MAP_PLAIN)
        return insn->map == MAP_APX ? 0 : arithmetic_traits(insn);
    if ((insn->opcode & 0xfe) == 0x86) /* xchg */
        return x86_has_memory(insn) ? TRAIT_ATOMIC : 0;
    return (insn->opcode & 0xf8) == 0xd8 ? TRAIT_FLOAT : 0;
}

static unsigned reference_traits(const struct x86_form *form, const struct x86_layout *insn)
{
    if (form->flags & INSN_ADDRESS || x86_loads_constant(insn))
        return TRAIT_CONSTANT;
    bool loads_word =
        insn->map == MAP_PLAIN && (insn->opcode == 0xff || (insn->opcode == 0x8b && insn->rex & REX_W));
    return form->flags & INSN_PC_OPERAND && loads_word ? TRAIT_SLOT : 0;
}

static bool is_frame_register(unsigned reg)
{
    return reg == RSP || reg == RBP;
}

/* Spares Capstone the instructions that neither name rsp or rbp nor move the stack. */
static bool may_touch_frame(const struct x86_layout *insn)
{
    unsigned opcode = insn->opcode;
    if (insn->map == MAP_APX ||
        (insn->map == MAP_PLAIN && (opcode == 0x8f || opcode == 0xff || !insn->has_modrm)))
        return true;
    return is_frame_register(x86_reg_field(insn)) || is_frame_register(insn->extra_register) ||
           (!x86_has_memory(insn) && is_frame_register(x86_rm_field(insn)));
}

static unsigned frame_traits(const struct x86_form *form, struct decode_cache *cache,
                             const struct x86_layout *insn)
{
    bool by_rbp = x86_has_memory(insn) && x86_base(insn) == RBP && x86_index(insn) == X86_NO_REGISTER;
    unsigned traits = by_rbp && insn->displacement_size == 1 && insn->rex & REX_W ? TRAIT_FRAME_LOCAL : 0;
    if (form->flow != FLOW_NEXT || !may_touch_frame(insn))
        return traits;
    struct effect effects[MOST_EFFECTS];
    return traits | traits_of_effects(&cache->isa->convention, effects, x86_effects(cache, insn, effects));
}

void x86_form_find_traits(struct x86_form *form, struct decode_cache *cache, const struct x86_layout *insn)
{
    form->traits = work_traits(insn) | reference_traits(form, insn) | frame_traits(form, cache, insn);
}
