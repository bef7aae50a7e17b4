/* Tells where an x86-64 instruction sends control, and whether a compiler would emit it.
 * The common opcodes are settled by a table; Capstone judges the others. */
#include "scanner/state.h"
#include "x86_64.h"

#include <elf.h>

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

    /* Carry arithmetic on bytes, ports, segments, far returns, interrupts and their flag, xlat. */
    [0x10] = KIND_UNLIKELY,
    [0x12] = KIND_UNLIKELY,
    [0x14] = KIND_UNLIKELY,
    [0x18] = KIND_UNLIKELY,
    [0x1a] = KIND_UNLIKELY,
    [0x1c] = KIND_UNLIKELY,
    [0x6c ... 0x6f] = KIND_UNLIKELY,
    [0x8c] = KIND_UNLIKELY,
    [0x8e] = KIND_UNLIKELY,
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
    [0xa0 ... 0xa3] = KIND_LOOK_CLOSER,
    [0xb8 ... 0xbf] = KIND_LOOK_CLOSER,
    [0xc6 ... 0xc8] = KIND_LOOK_CLOSER,
    [0xd8 ... 0xe2] = KIND_LOOK_CLOSER,
    [0xfe ... 0xff] = KIND_LOOK_CLOSER,
};

struct meaning x86_meaning(struct decoder *decoder, const struct x86_layout *insn)
{
    /* How a memory operand is addressed changes nothing that is asked. The register that VEX adds is
     * left to the caller. */
    unsigned modrm = x86_has_memory(insn) ? insn->modrm & 0x38 : insn->modrm;
    unsigned rex = x86_has_memory(insn) ? insn->rex & (REX_W | REX_R | REX_R4) : insn->rex;
    uint64_t key = UINT64_C(1) << 63 | (uint64_t)insn->vector_length << 44 | (uint64_t)insn->encoding << 40 |
                   (uint64_t)insn->map << 32 | (uint64_t)insn->prefixes << 24 | rex << 16 |
                   insn->opcode << 8 | modrm;
    return meanings_get(&decoder->meanings, decoder->isa, key, insn->bytes, insn->size);
}

static void classify_group_ff(const struct x86_layout *insn, struct insn *out)
{
    static const uint8_t flows[8] = {
        FLOW_NEXT,          FLOW_NEXT,    FLOW_INDIRECT_CALL, FLOW_INVALID, /* far */
        FLOW_INDIRECT_JUMP, FLOW_INVALID, FLOW_NEXT,          FLOW_INVALID,
    };
    out->flow = flows[x86_extension(insn)];
    if (out->flow == FLOW_INDIRECT_JUMP && x86_has_memory(insn) && x86_base(insn) == X86_NO_REGISTER &&
        x86_index(insn) != X86_NO_REGISTER) {
        out->target = x86_displacement(insn);
        out->flags |= INSN_TABLE;
    }
}

static void look_closer(const struct x86_layout *insn, uint64_t end, struct insn *out)
{
    switch (insn->opcode) {
    case 0x00: /* mostly zeros */
        out->flags |= x86_has_memory(insn) ? INSN_UNLIKELY : 0;
        break;
    case 0x55:
        out->flags |= x86_rm_field(insn) == RBP ? INSN_PROLOGUE : 0;
        break;
    case 0x8d:
        out->flow = x86_has_memory(insn) ? FLOW_NEXT : FLOW_INVALID;
        out->flags |= x86_is_rip_relative(insn) ? INSN_ADDRESS : 0;
        break;
    case 0x90:
        out->flags |= x86_rm_field(insn) == RAX && !(insn->prefixes & PREFIX_F3) ? INSN_NOP : 0;
        break;
    case 0xa0 ... 0xa3:
        if (insn->encoding == X86_REX2) /* jmpabs */
            *out = (struct insn){.target = x86_immediate(insn), .size = insn->size, .flow = FLOW_JUMP};
        else if ((uint64_t)x86_immediate(insn) >> USER_ADDRESS_BITS)
            out->flags |= INSN_UNLIKELY;
        break;
    case 0xb8 ... 0xbf:
        if (insn->immediate_size == 8) {
            out->target = x86_immediate(insn);
            out->flags |= INSN_ADDRESS;
        }
        break;
    case 0x8f:
    case 0xc6 ... 0xc7: /* 0xf8: xabort and xbegin */
        out->flow =
            !x86_extension(insn) || (insn->modrm == 0xf8 && insn->opcode != 0x8f) ? FLOW_NEXT : FLOW_INVALID;
        break;
    case 0xc8: /* enter, which nobody nests */
        out->flags |= insn->bytes[insn->size - 1] ? INSN_UNLIKELY : INSN_PROLOGUE;
        break;
    case 0xe0 ... 0xe2:
        out->flow = FLOW_BRANCH;
        out->target = end + x86_immediate(insn);
        out->flags |= insn->opcode == 0xe2 ? 0 : INSN_UNLIKELY;
        break;
    case 0xfe:
        out->flow = x86_extension(insn) < 2 ? FLOW_NEXT : FLOW_INVALID;
        break;
    case 0xff:
        classify_group_ff(insn, out);
        break;
    default:
        out->flags |= X86_RARE;
    }
}

static unsigned two_byte_kind(const struct x86_layout *insn, struct insn *out)
{
    switch (insn->opcode) {
    case 0x80 ... 0x8f:
        return FLOW_BRANCH;
    case 0x0b:
    case 0xb9:
    case 0xff:
        return FLOW_TRAP;
    case 0x1e:
        out->flags |= insn->modrm == 0xfa ? INSN_PROLOGUE : 0; /* endbr64 */
        break;
    case 0x1f:
        out->flags = INSN_NOP;
        break;
    case 0x01: /* xgetbv, rdtscp, wrpkru and their like */
    case 0x0d: /* prefetches */
    case 0x18:
    case 0x31: /* rdtsc */
    case 0xae: /* fences */
        break;
    default:
        if (insn->encoding == X86_LEGACY)
            out->flags |= X86_RARE;
    }
    return KIND_PLAIN;
}

/* Assemblers pad with idle prefixes, and mark branches with them; text is full of them too. */
static bool has_unlikely_prefix(const struct x86_layout *insn, struct insn classified)
{
    if (insn->prefixes & PREFIX_LOCK && !x86_has_memory(insn))
        return true;
    if (classified.flags & INSN_NOP)
        return false;
    if (insn->prefixes & PREFIX_IDLE)
        return classified.flow == FLOW_NEXT;
    return insn->prefixes & (PREFIX_FS_GS | PREFIX_67) && !insn->has_modrm && classified.flow != FLOW_CALL;
}

struct insn x86_classify(const struct x86_layout *insn, uint64_t address)
{
    uint64_t end = address + insn->size;
    struct insn out = {.size = insn->size, .flow = FLOW_NEXT};
    if (x86_is_rip_relative(insn)) {
        out.target = end + x86_displacement(insn);
        out.flags = INSN_PC_OPERAND;
    }
    unsigned kind = KIND_PLAIN; /* vector encodings grow too fast for any Capstone to judge them */
    if (insn->map == MAP_PLAIN)
        kind = plain_kinds[insn->opcode];
    else if (insn->map == MAP_0F && insn->encoding < X86_VEX)
        kind = two_byte_kind(insn, &out);

    if (kind == KIND_LOOK_CLOSER) {
        look_closer(insn, end, &out);
    } else if (kind == KIND_UNLIKELY) {
        out.flags |= INSN_UNLIKELY;
    } else if (kind != KIND_PLAIN) {
        out.flow = kind;
        if (kind <= FLOW_CALL)
            out.target = end + x86_immediate(insn);
    }
    if (insn->prefixes && has_unlikely_prefix(insn, out))
        out.flags |= INSN_UNLIKELY;
    return out.flow == FLOW_INVALID ? (struct insn){.size = 1} : out;
}

static struct insn next(struct decoder *decoder, struct code code, size_t offset)
{
    struct x86_layout insn;
    if (!x86_parse(code.bytes + offset, code.size - offset, &insn))
        return (struct insn){.size = 1, .flow = FLOW_INVALID};
    struct insn out = x86_classify(&insn, code.address + offset);
    if (out.flags & X86_RARE) {
        struct meaning meaning = x86_meaning(decoder, &insn);
        out.flags = (out.flags & ~X86_RARE) | (meaning.known && !meaning.privileged ? 0 : INSN_UNLIKELY);
    }
    return out;
}

static int register_number(unsigned capstone_register)
{
    static const uint16_t names[][4] = {
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL},
        {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL},
        {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    };
    static const uint16_t eighth[4] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};
    for (unsigned width = 0; width < 4; width++) {
        for (unsigned number = 0; number < 8; number++) {
            if (capstone_register == names[number][width])
                return number;
            if (capstone_register == eighth[width] + number)
                return 8 + number;
        }
    }
    return -1;
}

const struct isa isa_x86_64 = {
    .machine = EM_X86_64,
    .capstone_arch = CS_ARCH_X86,
    .capstone_mode = CS_MODE_64,
    .convention = {.stack_pointer = DWARF_RSP,
                   .frame_pointer = DWARF_RBP,
                   .return_column = DWARF_RIP,
                   .call_pushes = 8,
                   .code_alignment = 1,
                   .call_clobbers = 0x0f37 /* all but rbx, rbp, rsp, r12-15 */},
    .register_number = register_number,
    .next = next,
    .examine = x86_examine,
    .effects = x86_effects,
};
