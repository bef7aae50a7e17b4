#include "scanner/evidence.h"
#include "tests/support/unit.h"

#include <elf.h>

enum { SIZE = 64, ROUNDS = 200000 };

/* Random bytes, a quarter of them REX prefixes. */
static void fill(uint8_t *bytes, uint64_t *seed)
{
    for (size_t i = 0; i < SIZE; i++) {
        uint64_t random = unit_random(seed);
        bytes[i] = random >> 8 & 3 ? random : 0x40 | (random & 15);
    }
}

START_TEST(skipping_agrees_with_the_decoder)
{
    struct decoder *decoder = decoder_open(EM_X86_64);
    uint8_t bytes[SIZE];
    struct code code = {0x1000, bytes, SIZE};
    uint64_t seed = 9, compared = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        fill(bytes, &seed);
        unsigned count;
        size_t end = evidence_x86_64.skip(code, 0, &count), offset = 0;
        struct insn insn = {.flow = FLOW_NEXT};
        for (; count && insn.flow == FLOW_NEXT; count--, compared++) {
            insn = decoder_next(decoder, code, offset);
            offset += insn.size;
            if (insn.flow != FLOW_INVALID && (insn.flow != FLOW_NEXT || insn.flags))
                ck_abort_msg("round %zu: an instruction that matters was skipped", round);
        }
        if (insn.flow != FLOW_INVALID && offset != end) /* no compiler emits the few invalid ones it passes */
            ck_abort_msg("round %zu: skipped to %zu, decoded to %zu", round, end, offset);
    }
    ck_assert_uint_gt(compared, ROUNDS / 10);
    decoder_close(decoder);
}

START_TEST(sign_is_found_at_any_offset_up_to_the_last)
{
    for (size_t offset = 0; offset + 2 <= SIZE; offset++) {
        uint8_t bytes[SIZE] = {0};
        bytes[offset] = 0x48;
        bytes[offset + 1] = 0x89;
        ck_assert_uint_eq(evidence_x86_64.seek((struct code){0, bytes, SIZE}, 0), offset);
        ck_assert_uint_eq(evidence_x86_64.skim((struct code){0, bytes, SIZE}, offset), offset);
        ck_assert_uint_eq(evidence_x86_64.seek((struct code){0, bytes, SIZE}, offset + 1), SIZE);
        ck_assert_uint_eq(evidence_x86_64.seek((struct code){0, bytes, offset + 1}, 0), offset + 1);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, skipping_agrees_with_the_decoder);
    tcase_add_test(tests, sign_is_found_at_any_offset_up_to_the_last);
}
