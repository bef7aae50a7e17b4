/* Which of an x86-64 instruction's bits go into a fingerprint.
 * A change here changes fingerprints: see FINGERPRINT_VERSION. */
#include "x86_64.h"

/* Shapes that several encodings share, since a compiler chooses among them by distance. */
enum { SHAPE_BRANCH = 1 << 8, SHAPE_CALL = 2 << 8, SHAPE_LOAD_CONSTANT = 3 << 8 };

/* Nobody multiplies by an address or masks with one, but code does store, push and compare them. */
static bool computes_with_immediate(const struct x86_layout *insn)
{
    switch (insn->opcode) {
    case 0x05:
    case 0x0d:
    case 0x25:
    case 0x2d:
    case 0x35:
    case 0x69:
    case 0xa9:
    case 0xf7:
        return true;
    case 0x81:
        return x86_extension(insn) != 7;
    default:
        return insn->immediate_size < 4;
    }
}

static uint64_t low_bytes(unsigned count)
{
    return (UINT64_C(1) << 8 * count) - 1;
}

static void keep_operands(struct x86_form *form, const struct x86_layout *insn)
{
    /* A wide displacement with no base register is an address, or the way to one. */
    if (insn->displacement_size == 1)
        form->kept = low_bytes(1);
    else if (insn->displacement_size)
        form->first_may_be_address = insn->modrm >= 0x80;
    if (!insn->immediate_size)
        return;
    if (computes_with_immediate(insn))
        form->kept |= low_bytes(insn->immediate_size) << 8 * insn->displacement_size;
    else if (insn->displacement_size)
        form->last_may_be_address = insn->immediate_size;
    else
        form->first_may_be_address = true;
}

void x86_form_find_shape(struct x86_form *form, const struct x86_layout *insn)
{
    /* Landing pads follow the processor and the system, not the program. */
    bool is_landing_pad = form->flags & INSN_PROLOGUE && insn->map == MAP_0F;
    if (form->flow == FLOW_JUMP || form->flags & INSN_NOP || is_landing_pad)
        return;
    if (form->flow == FLOW_BRANCH || form->flow == FLOW_CALL) {
        form->shape = form->flow == FLOW_CALL ? SHAPE_CALL : SHAPE_BRANCH | (insn->opcode & 15);
        return;
    }
    uint64_t operation = insn->opcode | insn->map << 8 | insn->prefixes << 16 | insn->vector_length << 24;
    uint64_t registers = insn->modrm | insn->sib << 8 | insn->rex << 16 | insn->extra_register << 24;
    form->shape = x86_loads_constant(insn) ? shape_mix(SHAPE_LOAD_CONSTANT, x86_rm_field(insn))
                                           : shape_mix(operation << 32, ~registers);
    keep_operands(form, insn);
}
