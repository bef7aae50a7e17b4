/* Recognises the few instructions that SBCL's compiler emits around a call. */
#include "runtimes/sbcl/recorder/calls.h"

#include <string.h>

enum { LINK_SIZE = 3, FARTHEST_LINK = 32 }; /* a call follows its link within this many bytes */

static bool starts_with(struct code text, size_t offset, const char *bytes)
{
    return text.size - offset >= strlen(bytes) && memcmp(text.bytes + offset, bytes, strlen(bytes)) == 0;
}

/* mov rbp, REGISTER */
static bool is_link(const uint8_t *bytes)
{
    enum { REX_W = 0x48, REX_B = 1, MOV = 0x8b, INTO_RBP = 0xe8, SOURCE = 7 };
    return (bytes[0] & ~REX_B) == REX_W && bytes[1] == MOV && (bytes[2] & ~SOURCE) == INTO_RBP;
}

/* Whether `offset` lies between the link that ends at `at` and the end of its call. There are two calls, with
 * a jump between them, where the callee may be a symbol or a function. */
static bool precedes_return(struct decoder *decoder, struct code text, size_t at, size_t offset)
{
    for (size_t other_call = 0; at <= offset;) {
        struct insn insn = decoder_next(decoder, text, at);
        at += insn.size;
        if (at > offset)
            return true;
        if (insn.flow == FLOW_BRANCH) {
            other_call = insn.target - text.address;
        } else if (insn.flow != FLOW_NEXT) {
            if (!insn_is_call(insn) || other_call < at)
                return false;
            at = other_call;
        }
    }
    return false;
}

enum call_phase call_phase_at(struct decoder *decoder, struct code text, uint64_t address)
{
    static const char pop_into_frame[] = "\x8f\x45\x08", ret[] = "\xc3", clc_ret[] = "\xf8\xc3",
                      stc_ret[] = "\xf9\xc3";
    size_t offset = address - text.address;
    for (size_t end = offset; end >= LINK_SIZE && offset - end < FARTHEST_LINK; end--)
        if (is_link(text.bytes + end - LINK_SIZE) && precedes_return(decoder, text, end, offset))
            return PHASE_CALLING;
    if (starts_with(text, offset, pop_into_frame))
        return PHASE_ENTERING;
    if (starts_with(text, offset, ret) || starts_with(text, offset, clc_ret) ||
        starts_with(text, offset, stc_ret))
        return PHASE_LEAVING;
    return PHASE_BODY;
}

bool ends_with_call(const uint8_t bytes[LONGEST_CALL])
{
    enum { CALL_RELATIVE = 0xe8, RELATIVE_SIZE = 5, GROUP_5 = 0xff, OPERATION = 0x38, CALL_INDIRECT = 0x10 };
    for (size_t i = 0; i + 1 < LONGEST_CALL; i++)
        if (bytes[i] == GROUP_5 && (bytes[i + 1] & OPERATION) == CALL_INDIRECT)
            return true;
    return bytes[LONGEST_CALL - RELATIVE_SIZE] == CALL_RELATIVE;
}
