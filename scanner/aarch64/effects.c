/* What an A64 instruction does to the registers and the stack, for the CFI.
 * Register 31 is the stack pointer in some fields and the zero register in the others. */
#include "aarch64.h"

#define MOV_REGISTER A64_CLASS(0xffe0ffe0, 0xaa0003e0)
#define CONDITIONAL_COMPARE A64_CLASS(0x1fe00000, 0x1a400000)
#define ADD_SUB_IMMEDIATE A64_CLASS(0x3f000000, 0x11000000) /* that leave the flags alone */
#define ADD_SUB_EXTENDED A64_CLASS(0x3f200000, 0x0b200000)
#define LOGIC_IMMEDIATE A64_CLASS(0x1f800000, 0x12000000)
#define SVE_ADD_LENGTH A64_CLASS(0xffa0f800, 0x04205000) /* addvl and addpl */

enum indexing { INDEX_NONE, INDEX_POST, INDEX_OFFSET, INDEX_PRE };

/* A load or a store with an immediate offset. */
struct access {
    unsigned registers[2], count, base;
    int64_t offset;
    enum indexing indexing;
    bool loads, is_vector, is_word;
};

static struct effect clobber(uint32_t registers)
{
    return (struct effect){.kind = EFFECT_CLOBBER, .amount = registers};
}

/* For a field where 31 is the zero register. */
static uint32_t bit_of(unsigned reg)
{
    return reg == A64_SP ? 0 : UINT32_C(1) << reg;
}

static struct access pair_access(uint32_t word)
{
    bool is_vector = a64_field(word, 26, 1);
    unsigned scale = 2 + (word >> (is_vector ? 30 : 31));
    return (struct access){
        .registers = {a64_rd(word), a64_field(word, 10, 5)},
        .count = 2,
        .base = a64_rn(word),
        .offset = a64_signed_field(word, 15, 7) * (1 << scale),
        .indexing = a64_field(word, 23, 2),
        .loads = a64_field(word, 22, 1),
        .is_vector = is_vector,
        .is_word = scale == 3,
    };
}

static struct access single_access(uint32_t word)
{
    bool is_scaled = a64_is(word, A64_UNSIGNED_OFFSET), is_word = word >> 30 == 3;
    unsigned operation = a64_field(word, 22, 2);
    return (struct access){
        .registers = {a64_rd(word)},
        .count = !(is_word && operation == 2), /* a prefetch has none */
        .base = a64_rn(word),
        .offset = is_scaled ? a64_field(word, 10, 12) << (word >> 30) : a64_signed_field(word, 12, 9),
        .indexing = is_scaled ? INDEX_OFFSET : a64_field(word, 10, 2),
        .loads = operation,
        .is_vector = a64_field(word, 26, 1),
        .is_word = is_word,
    };
}

static size_t access_effects(struct access access, struct effect *out)
{
    size_t count = 0;
    int64_t offset = access.indexing == INDEX_POST ? 0 : access.offset;
    for (unsigned i = 0; i < access.count && !access.is_vector; i++) {
        /* A load into the base must not hide the base from the other load. */
        unsigned which = access.registers[0] == access.base ? access.count - 1 - i : i,
                 reg = access.registers[which];
        if (access.is_word && reg != A64_SP)
            out[count++] = (struct effect){access.loads ? EFFECT_LOAD : EFFECT_STORE, reg, access.base,
                                           offset + 8 * which};
        else if (access.loads)
            out[count++] = clobber(bit_of(reg));
    }
    if (access.indexing == INDEX_POST || access.indexing == INDEX_PRE)
        out[count++] = (struct effect){EFFECT_MOVE, access.base, access.base, access.offset};
    return count;
}

static uint32_t written_by(struct decode_cache *cache, uint32_t word)
{
    bool sets_flags = a64_field(word, 29, 2) == 3;
    if (a64_is(word, ADD_SUB_IMMEDIATE) || a64_is(word, ADD_SUB_EXTENDED) || a64_is(word, SVE_ADD_LENGTH) ||
        (a64_is(word, LOGIC_IMMEDIATE) && !sets_flags))
        return UINT32_C(1) << a64_rd(word);
    if (a64_is(word, CONDITIONAL_COMPARE) || a64_is(word, A64_HINT) || a64_is(word, A64_SVE_GROUP))
        return 0;
    if (a64_is(word, A64_IMMEDIATE_GROUP) || a64_is(word, A64_REGISTER_GROUP))
        return bit_of(a64_rd(word));
    struct insn_info info = a64_insn_info(cache, word);
    return info.known ? info.writes : bit_of(a64_rd(word)) | bit_of(a64_field(word, 16, 5));
}

size_t a64_effects(struct decode_cache *cache, const struct code *code, size_t offset,
                   struct effect out[MOST_EFFECTS])
{
    uint32_t word = a64_word(*code, offset);
    unsigned source = a64_field(word, 16, 5);
    int64_t immediate = a64_field(word, 10, 12) << 12 * a64_field(word, 22, 1);
    if (a64_is(word, A64_PAIR))
        return access_effects(pair_access(word), out);
    if (a64_is(word, A64_UNSIGNED_OFFSET) || a64_is(word, A64_SIGNED_OFFSET))
        return access_effects(single_access(word), out);
    if (a64_is(word, A64_ADD_IMMEDIATE) || a64_is(word, A64_SUB_IMMEDIATE))
        *out = (struct effect){EFFECT_MOVE, a64_rd(word), a64_rn(word),
                               a64_is(word, A64_ADD_IMMEDIATE) ? immediate : -immediate};
    else if (a64_is(word, MOV_REGISTER) && a64_rd(word) != A64_SP && source != A64_SP)
        *out = (struct effect){EFFECT_MOVE, a64_rd(word), source, 0};
    else if (a64_is(word, A64_SIGN_RETURN))
        *out = (struct effect){.kind = EFFECT_SIGN};
    else
        *out = clobber(written_by(cache, word));
    return 1;
}
