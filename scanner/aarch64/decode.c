/* Tells where an A64 instruction sends control, and which address it makes, alone or with those after it.
 * The classes are those of the "A64 instruction set encoding" chapter of Arm's manual. */
#include "aarch64.h"

#include <elf.h>

#define B_BL A64_CLASS(0x7c000000, 0x14000000)
#define CBZ_CBNZ A64_CLASS(0x7e000000, 0x34000000)
#define BRANCH_REGISTER A64_CLASS(0xfe9ff000, 0xd61f0000) /* with or without authentication */
#define EXCEPTION A64_CLASS(0xff00001c, 0xd4000000)
#define SYSTEM A64_CLASS(0xffc00000, 0xd5000000)
#define NOP 0xd503201f
#define BTI_CALL A64_CLASS(0xffffff7f, 0xd503245f)
#define SAVES_FRAME_RECORD A64_CLASS(0xff407fff, 0xa9007bfd) /* stp x29, x30, [sp, ...] */
#define UNALLOCATED A64_CLASS(0x1a000000, 0x02000000)
#define RESERVED A64_CLASS(0x9e000000, 0x00000000)

static void branch_to(struct insn *out, enum flow flow, uint64_t address, int64_t words)
{
    out->flow = flow;
    out->target = address + words * A64_SIZE;
}

static void classify_branch(uint32_t word, uint64_t address, struct insn *out)
{
    static const uint8_t by_register[4] = {FLOW_INDIRECT_JUMP, FLOW_INDIRECT_CALL, FLOW_RETURN, FLOW_INVALID};
    if (a64_is(word, B_BL))
        branch_to(out, word >> 31 ? FLOW_CALL : FLOW_JUMP, address, a64_signed_field(word, 0, 26));
    else if (a64_is(word, A64_B_COND))
        branch_to(out, a64_field(word, 1, 3) == 7 ? FLOW_JUMP : FLOW_BRANCH, address,
                  a64_signed_field(word, 5, 19));
    else if (a64_is(word, CBZ_CBNZ))
        branch_to(out, FLOW_BRANCH, address, a64_signed_field(word, 5, 19));
    else if (a64_is(word, A64_TBZ_TBNZ))
        branch_to(out, FLOW_BRANCH, address, a64_signed_field(word, 5, 14));
    else if (a64_is(word, BRANCH_REGISTER))
        out->flow = by_register[a64_field(word, 21, 2)];
    else if (a64_is(word, EXCEPTION))
        out->flow = a64_is(word, A64_SVC) ? FLOW_NEXT : FLOW_TRAP;
    else if (!a64_is(word, SYSTEM))
        out->flow = FLOW_INVALID;
    else if (word == NOP)
        out->flags = INSN_NOP;
    else if (a64_is(word, BTI_CALL) || (a64_is(word, A64_SIGN_RETURN) && !a64_field(word, 7, 1)))
        out->flags = INSN_PROLOGUE;
}

/* Where the search for an address's other pieces ends. */
static size_t end_of_pieces(struct code code, size_t offset)
{
    return MIN(offset + A64_PIECES_WITHIN * A64_SIZE, code.size - A64_SIZE);
}

static void classify_page(struct code code, size_t offset, struct insn *out)
{
    uint32_t first = a64_word(code, offset);
    int64_t pages = a64_signed_field(first, 5, 19) * 4 + a64_field(first, 29, 2);
    out->target = align_down(code.address + offset, 4096) + pages * 4096;
    for (size_t at = offset + A64_SIZE; at <= end_of_pieces(code, offset); at += A64_SIZE) {
        uint32_t word = a64_word(code, at);
        if (a64_completes_page(word, a64_rd(first))) {
            bool adds = a64_is(word, A64_ADD_IMMEDIATE), is_quad = (word & 0x04800000) == 0x04800000;
            out->target += a64_field(word, 10, 12) << (adds ? 0 : is_quad ? 4 : word >> 30);
            out->flags = INSN_PC_OPERAND | (adds                          ? INSN_ADDRESS
                                            : a64_is(word, A64_LOAD_WORD) ? A64_LOADS_WORD
                                                                          : 0);
            return;
        }
        if (a64_is(word, A64_BRANCH_GROUP) || a64_rd(word) == a64_rd(first))
            return;
    }
}

/* A movz or movn, and the movk that follow it. */
static void classify_constant(struct code code, size_t offset, struct insn *out)
{
    uint32_t first = a64_word(code, offset);
    uint64_t value = (uint64_t)a64_field(first, 5, 16) << 16 * a64_field(first, 21, 2);
    if (!a64_field(first, 30, 1))
        value = first >> 31 ? ~value : (uint32_t)~value;
    out->flags = A64_CONSTANT;
    for (size_t at = offset + A64_SIZE; at <= end_of_pieces(code, offset); at += A64_SIZE) {
        uint32_t word = a64_word(code, at), shift = 16 * a64_field(word, 21, 2);
        bool same_register = a64_rd(word) == a64_rd(first);
        if (same_register && a64_is(word, A64_MOVK)) {
            value = (value & ~(UINT64_C(0xffff) << shift)) | (uint64_t)a64_field(word, 5, 16) << shift;
            out->flags |= INSN_ADDRESS;
        } else if (same_register || a64_is(word, A64_BRANCH_GROUP)) {
            break;
        }
    }
    out->target = value;
}

struct insn a64_classify(struct code code, size_t offset)
{
    uint64_t address = code.address + offset;
    size_t to_next = A64_SIZE - address % A64_SIZE;
    if (to_next < A64_SIZE || code.size - offset < A64_SIZE)
        return (struct insn){.size = MIN(to_next, code.size - offset), .flow = FLOW_INVALID};
    uint32_t word = a64_word(code, offset);
    struct insn out = {.size = A64_SIZE, .flow = FLOW_NEXT};
    if (a64_is(word, A64_BRANCH_GROUP)) {
        classify_branch(word, address, &out);
    } else if (a64_is(word, A64_MOVN_MOVZ)) {
        classify_constant(code, offset, &out);
    } else if (a64_is(word, A64_ADRP)) {
        classify_page(code, offset, &out);
    } else if (a64_is(word, A64_ADR)) {
        out.target = address + a64_signed_field(word, 5, 19) * 4 + a64_field(word, 29, 2);
        out.flags = INSN_PC_OPERAND | INSN_ADDRESS;
    } else if (a64_is(word, A64_LITERAL)) {
        out.target = address + a64_signed_field(word, 5, 19) * A64_SIZE;
        out.flags = INSN_PC_OPERAND | (word >> 24 == 0x58 ? A64_LOADS_WORD : 0);
    } else if (a64_is(word, SAVES_FRAME_RECORD)) {
        out.flags = INSN_PROLOGUE;
    } else if (a64_is(word, RESERVED) || a64_is(word, UNALLOCATED)) {
        out.flow = FLOW_INVALID;
    }
    return out;
}

struct insn_info a64_insn_info(struct decode_cache *cache, uint32_t word)
{
    return decode_cache_get(cache, UINT64_C(1) << 32 | word, (uint8_t *)&word, sizeof word);
}

/* Whether Capstone need not be asked: nearly all words of the class are valid, or it is newer than
 * Capstone 4. */
static bool is_taken_on_trust(uint32_t word)
{
    static const uint64_t classes[] = {
        A64_UNSIGNED_OFFSET,
        A64_CLASS(0x1f800000, 0x11000000), /* add, sub and cmp with an immediate */
        A64_CLASS(0x9f000000, 0x8a000000), /* mov and logic on 64 bits */
        A64_BRANCH_GROUP,
        A64_CLASS(0x1f000000, 0x10000000), /* adr and adrp */
        A64_CLASS(0x9f800000, 0x92800000), /* constants of 64 bits */
        A64_ATOMIC,
        A64_EXCLUSIVE,
        A64_SVE_GROUP,
        A64_CLASS(0xffff0000, 0xdac10000), /* pointer authentication */
        A64_CLASS(0xfffffc00, 0x1e7e0000), /* fjcvtzs */
        A64_CLASS(0x9f208400, 0x0e008400), /* dot products */
        A64_CLASS(0xff000000, 0xce000000), /* SHA-3 and SHA-512 */
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (a64_is(word, classes[i]))
            return true;
    return false;
}

static struct insn next(struct decode_cache *cache, const struct code *code, size_t offset)
{
    struct insn insn = a64_classify(*code, offset);
    insn.flags &= ~(A64_LOADS_WORD | A64_CONSTANT);
    if (insn.flow != FLOW_NEXT)
        return insn;
    /* No source register makes a word invalid, and without it far fewer forms fill the cache. */
    uint32_t word = a64_word(*code, offset);
    if (!is_taken_on_trust(word) && !a64_insn_info(cache, word & ~UINT32_C(0x3e0)).known &&
        !a64_insn_info(cache, word).known)
        insn.flags |= INSN_UNLIKELY;
    return insn;
}

static struct effect destination(const struct code *code, size_t offset)
{
    return (struct effect){EFFECT_MOVE, .base = a64_word(*code, offset) >> 5 & 31};
}

static int register_number(unsigned capstone_register)
{
    if (capstone_register >= AARCH64_REG(X0) && capstone_register <= AARCH64_REG(X28))
        return capstone_register - AARCH64_REG(X0);
    if (capstone_register >= AARCH64_REG(W0) && capstone_register <= AARCH64_REG(W30))
        return capstone_register - AARCH64_REG(W0);
    if (capstone_register == AARCH64_REG(SP) || capstone_register == AARCH64_REG(WSP))
        return A64_SP;
    return capstone_register == AARCH64_REG(X29)   ? A64_FP
           : capstone_register == AARCH64_REG(X30) ? A64_LR
                                                   : -1;
}

const struct isa isa_aarch64 = {
    .machine = EM_AARCH64,
    .capstone_arch = CS_ARCH_AARCH64,
    .capstone_mode = CS_MODE_LITTLE_ENDIAN,
    .convention = {.stack_pointer = A64_SP,
                   .frame_pointer = A64_FP,
                   .return_column = A64_LR,
                   .code_alignment = A64_SIZE,
                   .call_clobbers = 0x4007ffff /* x0 to x18, x30 */},
    .evidence = &evidence_aarch64,
    .register_number = register_number,
    .next = next,
    .examine = a64_examine,
    .effects = a64_effects,
    .destination = destination,
};
