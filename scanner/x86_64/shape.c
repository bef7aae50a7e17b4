/* Which of an x86-64 instruction's bits go into a fingerprint: its operation, the kinds of its operands
 * and their constants, but no register. A change here changes fingerprints: see FINGERPRINT_VERSION. */
#include "x86_64.h"

/* Shapes that several encodings share. */
enum { SHAPE_BRANCH = 1 << 8, SHAPE_CALL = 2 << 8, SHAPE_LOAD_CONSTANT = 3 << 8, SHAPE_ADD = 4 << 8 };

enum operand { OPERAND_REGISTER, OPERAND_BASED, OPERAND_ADDRESS, OPERAND_INDEXED /* + its scale */ };

struct operation {
    uint8_t opcode, extension;
};

static bool has_extension(const struct x86_layout *insn)
{
    unsigned opcode = insn->opcode;
    if (insn->map == MAP_PLAIN || insn->map == MAP_APX)
        return (opcode & 0xfc) == 0x80 || opcode == 0x8f || opcode >= 0xc0;
    if (insn->map == MAP_0F38)
        return opcode == 0xf3;
    return insn->map == MAP_0F &&
           (opcode <= 0x01 || opcode == 0x0d || opcode == 0x18 || (opcode >= 0x71 && opcode <= 0x73) ||
            opcode == 0xae || opcode == 0xba || opcode == 0xc7);
}

/* Short encodings that imply or embed a register count as the general ones. */
static struct operation operation_of(const struct x86_layout *insn)
{
    unsigned opcode = insn->opcode;
    bool embeds_register =
        insn->map == MAP_0F ? (opcode & 0xf8) == 0xc8
                            : insn->map == MAP_PLAIN && ((opcode & 0xf0) == 0x50 || (opcode & 0xf8) == 0x90 ||
                                                         (opcode & 0xf0) == 0xb0);
    if (embeds_register)
        return (struct operation){opcode & 0xf8, 0};
    if (insn->map == MAP_PLAIN && opcode < 0x40 && (opcode & 6) == 4)
        return (struct operation){0x80 | (opcode & 1), opcode >> 3};
    if (insn->map == MAP_PLAIN && (opcode & 0xfe) == 0xa8)
        return (struct operation){0xf6 | (opcode & 1), 0};
    return (struct operation){opcode, has_extension(insn) ? x86_extension(insn) : 0};
}

static unsigned operand_of(const struct x86_layout *insn)
{
    if (!x86_has_memory(insn))
        return OPERAND_REGISTER;
    if (x86_index(insn) != X86_NO_REGISTER)
        return OPERAND_INDEXED + (insn->sib >> 6);
    return x86_base(insn) < X86_NO_REGISTER ? OPERAND_BASED : OPERAND_ADDRESS;
}

/* Jumps and padding come of where blocks were put, copies and clearing of which registers were chosen, and
 * landing pads of the processor. */
static bool is_incidental(const struct x86_form *form, const struct x86_layout *insn)
{
    if (form->flow == FLOW_JUMP || form->flags & INSN_NOP)
        return true;
    bool clears = (insn->opcode & 0xfd) == 0x31 && x86_reg_field(insn) == x86_rm_field(insn);
    if (insn->map == MAP_PLAIN)
        return insn->modrm >= 0xc0 && ((insn->opcode & 0xfd) == 0x89 || clears);
    unsigned pair = insn->opcode & 0xfe;
    return insn->map == MAP_0F &&
           (form->flags & INSN_PROLOGUE || (insn->modrm >= 0xc0 && (pair == 0x10 || pair == 0x28)));
}

/* Nobody multiplies by an address or masks with one, but code does store, push and compare them. */
static bool computes_with_immediate(const struct x86_layout *insn, struct operation operation)
{
    return insn->immediate_size < 4 || operation.opcode == 0x69 || operation.opcode == 0xf7 ||
           (operation.opcode == 0x81 && operation.extension != 7);
}

/* `lea r11, [r11 + far]` is the short way to one address from another. */
static bool steps_to_address(const struct x86_layout *insn)
{
    return insn->map == MAP_PLAIN && insn->opcode == 0x8d && insn->rex & REX_W &&
           insn->displacement_size == 4 && operand_of(insn) == OPERAND_BASED &&
           x86_base(insn) == x86_reg_field(insn);
}

/* A compiler adds with lea where the sum goes to another register than its first term. */
static bool adds_to_register(const struct x86_layout *insn, struct operation operation)
{
    if (insn->map != MAP_PLAIN)
        return false;
    if (insn->opcode == 0x8d)
        return operand_of(insn) == OPERAND_BASED
                   ? insn->displacement_size == 1
                   : operand_of(insn) == OPERAND_INDEXED && insn->displacement_size < 4;
    return !x86_has_memory(insn) &&
           ((insn->opcode & 0xfd) == 0x01 || (insn->opcode == 0x83 && !operation.extension));
}

static uint64_t low_bytes(unsigned count)
{
    return (UINT64_C(1) << 8 * count) - 1;
}

static void keep_operands(struct x86_form *form, const struct x86_layout *insn, struct operation operation)
{
    /* A wide displacement with no base register is an address, or the way to one. */
    bool has_base = insn->modrm >= 0x40,
         only_adds = insn->map == MAP_PLAIN && insn->opcode == 0x8d && !(insn->rex & REX_W);
    if (insn->displacement_size == 1 || (has_base && only_adds))
        form->kept = low_bytes(insn->displacement_size);
    else
        form->has_wide_offset = insn->displacement_size && has_base;
    /* What is stored far from any object is the runtime's bookkeeping, such as a trace's number. */
    if (!insn->immediate_size || (operation.opcode == 0xc7 && insn->displacement_size == 4))
        return;
    if (computes_with_immediate(insn, operation))
        form->kept |= low_bytes(insn->immediate_size) << 8 * insn->displacement_size;
    else
        form->constant_size = insn->immediate_size;
}

void x86_form_find_shape(struct x86_form *form, const struct x86_layout *insn)
{
    if (is_incidental(form, insn))
        return;
    struct operation operation = operation_of(insn);
    if (form->flow == FLOW_BRANCH || form->flow == FLOW_CALL) {
        /* A condition and its opposite differ in the lowest bit. */
        form->shape = form->flow == FLOW_CALL ? SHAPE_CALL : SHAPE_BRANCH | (insn->opcode & 14);
    } else if (steps_to_address(insn)) {
        form->shape = SHAPE_LOAD_CONSTANT ^ (uint32_t)shape_of_operands(0, MASKED_CONSTANT);
    } else if (x86_loads_constant(insn)) {
        form->shape = SHAPE_LOAD_CONSTANT;
        form->constant_size = insn->immediate_size;
    } else if (adds_to_register(insn, operation)) {
        form->shape = SHAPE_ADD | (insn->rex & REX_W);
        form->kept = low_bytes(form->first_size);
    } else {
        uint64_t what = operation.opcode | operation.extension << 8 | insn->map << 16 | insn->prefixes << 24;
        unsigned how = operand_of(insn) | insn->vector_length << 8 | (insn->rex & REX_W) << 16;
        form->shape = shape_mix(what << 32, ~how);
        keep_operands(form, insn, operation);
    }
}
