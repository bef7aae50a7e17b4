/* An A64 instruction's share of a fingerprint, and its traits.
 * A change to a shape changes fingerprints: see FINGERPRINT_VERSION. */
#include "aarch64.h"

#define FRAME_LOCAL A64_CLASS(0xffb07fe0, 0xf81003a0) /* ldur or stur of a word below x29 */
#define COPY A64_CLASS(0x7fe0ffe0, 0x2a0003e0)
#define FLOAT_COPY A64_CLASS(0xff3ffc00, 0x1e204000)

enum { SHAPE_CALL = 1, SHAPE_LOAD_CONSTANT };

static unsigned arithmetic_traits(uint32_t word)
{
    /* The first that fits counts. As on x86-64, moves and logic do not. */
    static const struct {
        uint64_t class;
        uint16_t traits;
    } rows[] = {
        {A64_CLASS(0xff200c00, 0x1e200800), TRAIT_FLOAT},                    /* two sources */
        {A64_CLASS(0xff000000, 0x1f000000), TRAIT_FLOAT},                    /* three */
        {A64_CLASS(0xff3ffc00, 0x1e21c000), TRAIT_FLOAT},                    /* fsqrt */
        {A64_CLASS(0xdf20fc00, 0x4e201c00), 0},                              /* vector logic */
        {A64_CLASS(0xdf20c400, 0x4e20c400), TRAIT_FLOAT | TRAIT_VECTOR_128}, /* three of one type */
        {A64_CLASS(0xdf200400, 0x4e200400), TRAIT_VECTOR_128},
        {A64_CLASS(0xdf803400, 0x4f801000), TRAIT_FLOAT | TRAIT_VECTOR_128}, /* by element */
        {A64_CLASS(0xdf000400, 0x4f000000), TRAIT_VECTOR_128},
        {A64_CLASS(0x9f200c00, 0x0e200000), TRAIT_VECTOR_128}, /* widening and narrowing */
        {A64_CLASS(0xdf208400, 0x4e008400), TRAIT_VECTOR_128}, /* dot products */
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (a64_is(word, rows[i].class))
            return rows[i].traits;
    return 0;
}

static unsigned traits_of(uint32_t word)
{
    if (a64_is(word, A64_CLASS(0x0e000000, 0x0e000000)))
        return arithmetic_traits(word);
    if (a64_is(word, A64_SVE_GROUP))
        return TRAIT_VECTOR_SCALABLE | (word >> 25 == 0x32 ? TRAIT_FLOAT : 0);
    if (a64_is(word, A64_SME_GROUP))
        return TRAIT_MATRIX;
    if (a64_is(word, A64_EXCLUSIVE)) /* but for plain ordered loads and stores */
        return a64_field(word, 23, 1) && !a64_field(word, 21, 1) ? 0 : TRAIT_ATOMIC;
    if (a64_is(word, A64_ATOMIC)) /* but for ldapr */
        return a64_field(word, 12, 4) == 0xc ? 0 : TRAIT_ATOMIC;
    if (a64_is(word, A64_SVC))
        return TRAIT_SYSCALL;
    return a64_is(word, FRAME_LOCAL) ? TRAIT_FRAME_LOCAL : 0;
}

static bool may_touch_frame(uint32_t word)
{
    bool has_more_registers = a64_is(word, A64_PAIR) || a64_is(word, A64_EXCLUSIVE);
    return a64_rd(word) >= A64_FP || a64_rn(word) >= A64_FP || has_more_registers;
}

/* Whether the word at `offset` holds the low bits of an address whose page an adrp gave. */
static bool follows_page(struct code code, size_t offset)
{
    uint32_t word = a64_word(code, offset);
    if (!a64_completes_page(word, a64_rn(word)))
        return false;
    for (size_t back = 1; back <= MIN(A64_PIECES_WITHIN, offset / A64_SIZE); back++) {
        uint32_t earlier = a64_word(code, offset - back * A64_SIZE);
        if (a64_rd(earlier) == a64_rn(word))
            return a64_is(earlier, A64_ADRP);
    }
    return false;
}

static uint32_t without_registers(uint32_t word)
{
    enum { RD = 0x1f, RN = 0x1f << 5, RA = 0x1f << 10, RM = 0x1f << 16 };
    /* The first that fits counts. */
    static const struct {
        uint64_t class;
        uint32_t registers;
    } rows[] = {
        {A64_PAIR, RD | RN | RA},
        {A64_EXCLUSIVE, RD | RN | RA | RM},
        {A64_CLASS(0x3b200000, 0x38200000), RD | RN | RM},      /* indexed and atomic accesses */
        {A64_CLASS(0x1b000000, 0x1b000000), RD | RN | RA | RM}, /* multiply and add */
        {A64_CLASS(0x5fe00000, 0x5ac00000), RD | RN},           /* one source */
        {A64_REGISTER_GROUP, RD | RN | RM},
        {A64_CLASS(0x5f200c00, 0x1e200800), RD | RN | RM}, /* floating point from two sources */
        {A64_CLASS(0x5f203c00, 0x1e202000), RN | RM},      /* its comparisons */
        {A64_CLASS(0x5f201c00, 0x1e201000), RD},           /* its constants */
        {A64_CLASS(0x8f200400, 0x0e200400), RD | RN | RM}, /* vectors from two sources */
        {A64_CLASS(0xfe000000, 0xd6000000), 0xfff},        /* branches to a register, with any key */
        {A64_BRANCH_GROUP, 0},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (a64_is(word, rows[i].class))
            return word & ~rows[i].registers;
    return word & ~(RD | RN);
}

/* Jumps and padding come of where blocks were put, copies of which registers were chosen, and landing pads
 * and signing of the processor. An address counts once, at its first piece. */
static bool is_incidental(struct code code, size_t offset, struct insn insn)
{
    uint32_t word = a64_word(code, offset);
    return insn.flow == FLOW_JUMP || a64_is(word, A64_HINT) || a64_is(word, COPY) ||
           a64_is(word, FLOAT_COPY) || a64_is(word, A64_MOVK) || follows_page(code, offset);
}

static uint32_t shape_of(struct code code, size_t offset, struct insn insn)
{
    uint32_t word = a64_word(code, offset);
    if (is_incidental(code, offset, insn))
        return 0;
    if (insn.flow == FLOW_BRANCH) /* less the bit that inverts the condition */
        return word & (a64_is(word, A64_TBZ_TBNZ) ? 0xfef80000
                       : a64_is(word, A64_B_COND) ? 0xff00000e
                                                  : 0xfe000000);
    if (insn.flow == FLOW_CALL)
        return SHAPE_CALL;
    if (insn.flags & A64_CONSTANT)
        return shape_mix(shape_mix(0, shape_of_constant(insn.target)), SHAPE_LOAD_CONSTANT);
    /* How an address is made depends on how far away it is. */
    if (a64_is(word, A64_ADR) || a64_is(word, A64_ADRP) || insn.flags & A64_LOADS_WORD)
        return shape_mix(shape_mix(0, MASKED_CONSTANT), SHAPE_LOAD_CONSTANT);
    bool is_far = a64_is(word, A64_UNSIGNED_OFFSET) &&
                  shape_of_offset(a64_field(word, 10, 12) << (word >> 30)) == MASKED_CONSTANT;
    if (a64_is(word, A64_LITERAL) || is_far)
        return word & (is_far ? 0xffc00000 : 0xff000000);
    return without_registers(word);
}

size_t a64_examine(struct decode_cache *cache, const struct code *code, size_t offset, struct step *out)
{
    *out = (struct step){.insn = a64_classify(*code, offset)};
    if (out->insn.flow == FLOW_INVALID)
        return out->insn.size;
    uint32_t word = a64_word(*code, offset);
    out->shape = shape_of(*code, offset, out->insn);
    out->traits = traits_of(word);
    if (out->insn.flow == FLOW_NEXT && may_touch_frame(word)) {
        struct effect effects[MOST_EFFECTS];
        out->traits |=
            traits_of_effects(&cache->isa->convention, effects, a64_effects(cache, code, offset, effects));
    }
    if (out->insn.flags & (INSN_ADDRESS | A64_LOADS_WORD))
        out->traits |= out->insn.flags & INSN_ADDRESS ? TRAIT_CONSTANT : TRAIT_SLOT;
    return out->insn.size;
}
