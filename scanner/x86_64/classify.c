/* Tells where an x86-64 instruction sends control, and whether a compiler would emit it.
 * The common opcodes are settled by a table; Capstone judges the others. */
#include "x86_64.h"

/* An opcode's flow, or one of these. */
enum kind {
    KIND_PLAIN = 0,
    KIND_UNLIKELY = FLOW_TRAP + 1,
    KIND_LOOK_CLOSER,
};

static const uint8_t plain_kinds[256] = {
    [0x70 ... 0x7f] = FLOW_BRANCH,
    [0xe3] = FLOW_BRANCH,
    [0xe8] = FLOW_CALL,
    [0xe9] = FLOW_JUMP,
    [0xeb] = FLOW_JUMP,
    [0xc2 ... 0xc3] = FLOW_RETURN,
    [0xcc] = FLOW_TRAP,
    [0xf4] = FLOW_TRAP,

    /* Bytes with carry or at far addresses, ports, segments, far returns, interrupts and their flag, xlat. */
    [0x10] = KIND_UNLIKELY,
    [0x12] = KIND_UNLIKELY,
    [0x14] = KIND_UNLIKELY,
    [0x18] = KIND_UNLIKELY,
    [0x1a] = KIND_UNLIKELY,
    [0x1c] = KIND_UNLIKELY,
    [0x6c ... 0x6f] = KIND_UNLIKELY,
    [0x8c] = KIND_UNLIKELY,
    [0x8e] = KIND_UNLIKELY,
    [0xa0] = KIND_UNLIKELY,
    [0xa2] = KIND_UNLIKELY,
    [0xca ... 0xcb] = KIND_UNLIKELY,
    [0xcd] = KIND_UNLIKELY,
    [0xcf] = KIND_UNLIKELY,
    [0xd7] = KIND_UNLIKELY,
    [0xe4 ... 0xe7] = KIND_UNLIKELY,
    [0xec ... 0xef] = KIND_UNLIKELY,
    [0xf1] = KIND_UNLIKELY,
    [0xfa ... 0xfb] = KIND_UNLIKELY,

    [0x00] = KIND_LOOK_CLOSER,
    [0x55] = KIND_LOOK_CLOSER,
    [0x8d] = KIND_LOOK_CLOSER,
    [0x8f ... 0x90] = KIND_LOOK_CLOSER,
    [0xa1] = KIND_LOOK_CLOSER,
    [0xb8 ... 0xbf] = KIND_LOOK_CLOSER,
    [0xc6 ... 0xc7] = KIND_LOOK_CLOSER,
    [0xd8 ... 0xe2] = KIND_LOOK_CLOSER,
    [0xfe ... 0xff] = KIND_LOOK_CLOSER,
};

static void judge_by_capstone(struct x86_form *form, struct decode_cache *cache,
                              const struct x86_layout *insn)
{
    struct insn_info info = x86_insn_info(cache, insn);
    if (!info.known || info.privileged)
        form->flags |= X86_DOUBTFUL;
}

static void classify_group_ff(struct x86_form *form, const struct x86_layout *insn)
{
    static const uint8_t flows[8] = {
        FLOW_NEXT,          FLOW_NEXT,    FLOW_INDIRECT_CALL, FLOW_INVALID, /* far */
        FLOW_INDIRECT_JUMP, FLOW_INVALID, FLOW_NEXT,          FLOW_INVALID,
    };
    form->flow = flows[x86_extension(insn)];
    if (form->flow == FLOW_INDIRECT_JUMP && x86_has_memory(insn) && x86_base(insn) == X86_NO_REGISTER &&
        x86_index(insn) != X86_NO_REGISTER) {
        form->has_target = -1;
        form->flags |= INSN_TABLE;
    }
}

static void look_closer(struct x86_form *form, struct decode_cache *cache, const struct x86_layout *insn)
{
    switch (insn->opcode) {
    case 0x00: /* mostly zeros */
        form->flags |= x86_has_memory(insn) ? INSN_UNLIKELY : 0;
        break;
    case 0x55:
        form->flags |= x86_rm_field(insn) == RBP ? INSN_PROLOGUE : 0;
        break;
    case 0x8d:
        form->flow = x86_has_memory(insn) ? FLOW_NEXT : FLOW_INVALID;
        form->flags |= x86_is_rip_relative(insn) ? INSN_ADDRESS : 0;
        break;
    case 0x90:
        form->flags |= x86_rm_field(insn) == RAX && !(insn->prefixes & PREFIX_F3) ? INSN_NOP : 0;
        break;
    case 0xa1:
        form->flow = insn->encoding == X86_REX2 ? FLOW_JUMP : FLOW_NEXT; /* jmpabs */
        form->has_target = -(form->flow == FLOW_JUMP);
        break;
    case 0xb8 ... 0xbf:
        form->flags |= insn->immediate_size == 8 ? INSN_ADDRESS : 0;
        break;
    case 0x8f:
    case 0xc6 ... 0xc7: /* 0xf8: xabort and xbegin */
        form->flow =
            !x86_extension(insn) || (insn->modrm == 0xf8 && insn->opcode != 0x8f) ? FLOW_NEXT : FLOW_INVALID;
        break;
    case 0xe0 ... 0xe2:
        form->flow = FLOW_BRANCH;
        form->has_target = form->is_relative = -1;
        form->flags |= insn->opcode == 0xe2 ? 0 : INSN_UNLIKELY;
        break;
    case 0xfe:
        form->flow = x86_extension(insn) < 2 ? FLOW_NEXT : FLOW_INVALID;
        break;
    case 0xff:
        classify_group_ff(form, insn);
        break;
    default:
        judge_by_capstone(form, cache, insn);
    }
}

static unsigned two_byte_kind(struct x86_form *form, struct decode_cache *cache,
                              const struct x86_layout *insn)
{
    switch (insn->opcode) {
    case 0x80 ... 0x8f:
        return FLOW_BRANCH;
    case 0x0b:
    case 0xb9:
    case 0xff:
        return FLOW_TRAP;
    case 0x1e:
        form->flags |= insn->modrm == 0xfa ? INSN_PROLOGUE : 0; /* endbr64 */
        break;
    case 0x1f:
        form->flags = INSN_NOP;
        break;
    case 0x01:          /* xgetbv, rdtscp, wrpkru and their like */
    case 0x0d:          /* prefetches */
    case 0x10 ... 0x18: /* moves and more prefetches */
    case 0x28 ... 0x2f:
    case 0x31: /* rdtsc */
    case 0x40 ... 0x4f:
    case 0x57 ... 0x59:
    case 0x90 ... 0x9f:
    case 0xae ... 0xb7: /* fences and the common integer instructions */
    case 0xba ... 0xbf:
        break;
    default:
        if (insn->encoding == X86_LEGACY)
            judge_by_capstone(form, cache, insn);
    }
    return KIND_PLAIN;
}

/* Assemblers pad with idle prefixes, and mark branches with them; text is full of them too. */
static bool has_unlikely_prefix(const struct x86_form *form, const struct x86_layout *insn)
{
    if (insn->prefixes & PREFIX_LOCK && !x86_has_memory(insn))
        return true;
    if (form->flags & INSN_NOP)
        return false;
    if (insn->prefixes & PREFIX_IDLE)
        return form->flow == FLOW_NEXT;
    return insn->prefixes & (PREFIX_FS_GS | PREFIX_67) && !insn->has_modrm && form->flow != FLOW_CALL;
}

void x86_form_classify(struct x86_form *form, struct decode_cache *cache, const struct x86_layout *insn)
{
    form->flow = FLOW_NEXT;
    form->is_relative = -x86_is_rip_relative(insn);
    form->has_target = -(form->is_relative || x86_loads_constant(insn));
    form->flags = form->is_relative ? INSN_PC_OPERAND : 0;

    unsigned kind = KIND_PLAIN; /* vector encodings grow too fast for any Capstone to judge them */
    if (insn->map == MAP_PLAIN)
        kind = plain_kinds[insn->opcode];
    else if (insn->map == MAP_0F && insn->encoding < X86_VEX)
        kind = two_byte_kind(form, cache, insn);

    if (kind == KIND_LOOK_CLOSER) {
        look_closer(form, cache, insn);
    } else if (kind == KIND_UNLIKELY) {
        form->flags |= INSN_UNLIKELY;
    } else if (kind != KIND_PLAIN) {
        form->flow = kind;
        if (kind <= FLOW_CALL)
            form->has_target = form->is_relative = -1;
    }
    if (has_unlikely_prefix(form, insn))
        form->flags |= INSN_UNLIKELY;
}
