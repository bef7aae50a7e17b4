/* Tries each size for the call, and then each distance for the instruction that has made its target. */
#include "call_site.h"

/* The second leaves room for a few arguments between the two. */
enum { LONGEST_CALL = 8, LONGEST_APPROACH = 32 };

static bool writes_register(struct decode_cache *cache, const struct code *code, size_t offset, unsigned reg)
{
    struct effect effects[MOST_EFFECTS];
    for (size_t i = 0, count = cache->isa->effects(cache, code, offset, effects); i < count; i++)
        if (effects[i].kind == EFFECT_CLOBBER ? effects[i].amount >> reg & 1
                                              : effects[i].kind != EFFECT_STORE && effects[i].reg == reg)
            return true;
    return false;
}

/* Whether instructions that leave `reg` alone lead from `offset` to the end. */
static bool keeps_register(struct decode_cache *cache, const struct code *code, size_t offset, unsigned reg)
{
    while (offset < code->size) {
        struct insn insn = cache->isa->next(cache, code, offset);
        if (insn.flow != FLOW_NEXT || writes_register(cache, code, offset, reg))
            return false;
        offset += insn.size;
    }
    return true;
}

/* `code` ends where the call starts. */
static void find_target(struct decode_cache *cache, const struct code *code, struct effect from,
                        struct call_site *site)
{
    size_t unit = cache->isa->convention.code_alignment;
    for (size_t back = MIN(code->size, (size_t)LONGEST_APPROACH); back >= unit; back -= unit) {
        size_t offset = code->size - back;
        struct insn insn = cache->isa->next(cache, code, offset);
        if (insn.flow != FLOW_NEXT || !(insn.flags & INSN_ADDRESS) ||
            !writes_register(cache, code, offset, from.base) ||
            !keeps_register(cache, code, offset + insn.size, from.base))
            continue;
        site->target = insn.target + from.amount;
        site->is_slot = from.kind == EFFECT_LOAD;
        return;
    }
}

/* Bytes can end in a call in more than one way. The longest is the least likely to do so by chance. */
struct call_site call_site_find(struct decode_cache *cache, struct code code)
{
    for (size_t size = MIN(code.size, (size_t)LONGEST_CALL); size; size--) {
        size_t offset = code.size - size;
        struct insn insn = cache->isa->next(cache, &code, offset);
        if (insn.size != size || !insn_is_call(insn) || insn.flags & INSN_UNLIKELY)
            continue;
        if (insn.flow == FLOW_CALL || insn.flags & INSN_PC_OPERAND)
            return (struct call_site){size, insn.flow != FLOW_CALL, true, insn.target};
        struct call_site site = {.size = size};
        struct effect from = cache->isa->destination(&code, offset);
        if (from.kind != EFFECT_CLOBBER)
            find_target(cache, &(struct code){code.address, code.bytes, offset}, from, &site);
        return site;
    }
    return (struct call_site){0};
}
