/* What an x86-64 instruction does to the registers and the stack, for the CFI.
 * The idioms that build frames are followed exactly; of all else, Capstone says what it overwrites. */
#include "x86_64.h"

static uint8_t dwarf_number(unsigned reg)
{
    static const uint8_t first[8] = {0, 2, 1, 3, DWARF_X86_64_RSP, DWARF_X86_64_RBP, 4, 5};
    /* APX's registers share a number that nothing follows. */
    return reg < 8 ? first[reg] : reg < 16 ? reg : 31;
}

static struct effect effect(enum effect_kind kind, unsigned reg, unsigned base, int64_t amount)
{
    return (struct effect){kind, dwarf_number(reg), dwarf_number(base), amount};
}

static struct effect clobber(uint32_t registers)
{
    return (struct effect){.kind = EFFECT_CLOBBER, .amount = registers};
}

static uint32_t bit_of(unsigned reg)
{
    return UINT32_C(1) << dwarf_number(reg);
}

static size_t push(unsigned reg, struct effect *out)
{
    out[0] = effect(EFFECT_STORE, reg, RSP, -8);
    out[1] = effect(EFFECT_MOVE, RSP, RSP, -8);
    return 2;
}

static size_t pop(unsigned reg, struct effect *out)
{
    out[0] = effect(EFFECT_LOAD, reg, RSP, 0);
    out[1] = effect(EFFECT_MOVE, RSP, RSP, 8);
    return reg == RSP ? 1 : 2;
}

static unsigned register_operand(const struct x86_layout *insn)
{
    return x86_has_memory(insn) ? X86_NO_REGISTER : x86_rm_field(insn);
}

/* Returns 0 for an instruction that is none of these. So does the next. */
static size_t stack_effects(const struct x86_layout *insn, struct effect *out)
{
    switch (insn->opcode) {
    case 0x50 ... 0x57:
        return push(x86_rm_field(insn), out);
    case 0x58 ... 0x5f:
    case 0x8f:
        return pop(register_operand(insn), out);
    case 0x68:
    case 0x6a:
    case 0x9c:
        return push(X86_NO_REGISTER, out);
    case 0x9d:
        return pop(X86_NO_REGISTER, out);
    case 0xc2: /* a return that pops arguments */
        *out = effect(EFFECT_MOVE, RSP, RSP, (uint16_t)x86_immediate(insn));
        return 1;
    case 0xc8: /* enter */
        push(RBP, out);
        out[2] = effect(EFFECT_MOVE, RBP, RSP, 0);
        out[3] = effect(EFFECT_MOVE, RSP, RSP, -(uint16_t)x86_immediate(insn));
        return 4;
    case 0xc9: /* leave */
        out[0] = effect(EFFECT_MOVE, RSP, RBP, 0);
        return 1 + pop(RBP, out + 1);
    case 0xff:
        return x86_extension(insn) == 6 ? push(register_operand(insn), out) : 0;
    default:
        return 0;
    }
}

static size_t word_effects(const struct x86_layout *insn, struct effect *out)
{
    unsigned reg = x86_reg_field(insn), rm = x86_rm_field(insn), operation = x86_extension(insn);
    if (x86_has_memory(insn)) {
        if (x86_index(insn) != X86_NO_REGISTER || insn->prefixes)
            return 0;
        enum effect_kind kind = insn->opcode == 0x89   ? EFFECT_STORE
                                : insn->opcode == 0x8b ? EFFECT_LOAD
                                                       : EFFECT_MOVE;
        *out = effect(kind, reg, x86_base(insn), x86_displacement(insn));
        return kind != EFFECT_MOVE || insn->opcode == 0x8d;
    }
    switch (insn->opcode) {
    case 0x81:
    case 0x83: /* add and sub */
        *out = effect(EFFECT_MOVE, rm, rm, operation ? -x86_immediate(insn) : x86_immediate(insn));
        return operation == 0 || operation == 5;
    case 0x89:
        *out = effect(EFFECT_MOVE, rm, reg, 0);
        return 1;
    case 0x8b:
        *out = effect(EFFECT_MOVE, reg, rm, 0);
        return 1;
    default:
        return 0;
    }
}

/* push2 and pop2 */
static size_t pair_effects(const struct x86_layout *insn, struct effect *out)
{
    if (insn->opcode == 0xff && x86_extension(insn) == 6)
        return push(insn->extra_register, out) + push(x86_rm_field(insn), out + 2);
    if (insn->opcode != 0x8f)
        return 0;
    size_t count = pop(insn->extra_register, out);
    return count + pop(x86_rm_field(insn), out + count);
}

/* For an instruction that may be newer than Capstone. Few vector instructions write a general register. */
static uint32_t may_write(const struct x86_layout *insn)
{
    uint32_t reg = bit_of(x86_reg_field(insn)), rm = bit_of(register_operand(insn));
    if (insn->encoding < X86_VEX || insn->map == MAP_APX)
        return reg | rm;
    if (insn->map == MAP_0F3A)
        return (insn->opcode & 0xfc) == 0x14 ? rm : insn->opcode == 0xf0 ? reg : 0; /* extractions, rorx */
    if (insn->map == MAP_0F38)
        return insn->opcode >= 0xe0 ? reg : 0; /* bit manipulation */
    switch (insn->opcode) {
    case 0x2c ... 0x2d: /* conversions */
    case 0x78 ... 0x79:
        return insn->prefixes & (PREFIX_F2 | PREFIX_F3) ? reg : 0;
    case 0x50: /* masks */
    case 0x93:
    case 0xd7:
    case 0xc5:
        return reg;
    case 0x7e:
        return insn->prefixes & PREFIX_66 ? rm : 0;
    default:
        return 0;
    }
}

struct effect x86_destination(const struct x86_layout *insn)
{
    if (!x86_has_memory(insn))
        return effect(EFFECT_MOVE, X86_NO_REGISTER, x86_rm_field(insn), 0);
    if (x86_index(insn) != X86_NO_REGISTER || insn->prefixes & PREFIX_FS_GS)
        return clobber(0);
    return effect(EFFECT_LOAD, X86_NO_REGISTER, x86_base(insn), x86_displacement(insn));
}

size_t x86_effects(struct decode_cache *cache, const struct x86_layout *insn, struct effect out[MOST_EFFECTS])
{
    size_t count = 0;
    if (insn->map == MAP_APX)
        count = pair_effects(insn, out);
    else if (insn->map == MAP_PLAIN && !(insn->prefixes & PREFIX_66))
        count = stack_effects(insn, out);
    if (!count && insn->map == MAP_PLAIN && insn->rex & REX_W)
        count = word_effects(insn, out);
    if (count)
        return count;
    struct insn_info info = insn->encoding == X86_LEGACY ? x86_insn_info(cache, insn) : (struct insn_info){0};
    *out = clobber((info.known ? info.writes : may_write(insn)) |
                   (x86_writes_extra_register(insn) ? bit_of(insn->extra_register) : 0));
    return 1;
}
