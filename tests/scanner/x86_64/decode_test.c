#include "tests/scanner/sample.h"

#include <capstone.h>

/* Targets are given from the instruction's start, unless they are above 2^16. */
static const struct {
    const char *hex;
    enum flow flow;
    unsigned flags;
    int64_t target;
} instructions[] = {
    {/* ret */ "c3", FLOW_RETURN, 0, 0},
    {/* ret 16 */ "c21000", FLOW_RETURN, 0, 0},
    {/* call .+0x1000 */ "e8fb0f0000", FLOW_CALL, 0, 0x1000},
    {/* jmp .-5 */ "ebf9", FLOW_JUMP, 0, -5},
    {/* jne .-0x200 */ "0f85fafdffff", FLOW_BRANCH, 0, -0x200},
    {/* call rax */ "ffd0", FLOW_INDIRECT_CALL, 0, 0},
    {/* call [rip+10] */ "ff150a000000", FLOW_INDIRECT_CALL, INSN_PC_OPERAND, 16},
    {/* notrack jmp rax */ "3effe0", FLOW_INDIRECT_JUMP, 0, 0},
    {/* jmp [rax*8+0x400000] */ "ff24c500004000", FLOW_INDIRECT_JUMP, INSN_TABLE, 0x400000},
    {/* lea rax, [rip+9] */ "488d0509000000", FLOW_NEXT, INSN_PC_OPERAND | INSN_ADDRESS, 16},
    {/* cmp dword ptr [rip+6], 1000 */ "813d06000000e8030000", FLOW_NEXT, INSN_PC_OPERAND, 16},
    {/* movabs r10, 0x7f1122334455 */ "49ba55443322117f0000", FLOW_NEXT, INSN_ADDRESS, 0x7f1122334455},
    {/* push rbp */ "55", FLOW_NEXT, INSN_PROLOGUE, 0},
    {/* push r13 */ "4155", FLOW_NEXT, 0, 0},
    {/* endbr64 */ "f30f1efa", FLOW_NEXT, INSN_PROLOGUE, 0},
    {/* xchg r8d, eax */ "4190", FLOW_NEXT, 0, 0},
    {/* an 11-byte nop */ "66662e0f1f840000000000", FLOW_NEXT, INSN_NOP, 0},
    {/* ud2 */ "0f0b", FLOW_TRAP, 0, 0},
    {/* hlt */ "f4", FLOW_TRAP, 0, 0},
    {/* add [rax], al */ "0000", FLOW_NEXT, INSN_UNLIKELY, 0},
    {/* in al, dx */ "ec", FLOW_NEXT, INSN_UNLIKELY, 0},
    {/* wrmsr */ "0f30", FLOW_NEXT, INSN_UNLIKELY, 0},
    /* Capstone 4 knows none of these. */
    {/* vpdpbusd zmm1{k1}, zmm2, [rax+rbx*4+0x1004] */ "62f26d49508c9804100000", FLOW_NEXT, 0, 0},
    {/* vpternlogd zmm30, zmm2, [rip+5], 0xca */ "62636d48253505000000ca", FLOW_NEXT, INSN_PC_OPERAND, 16},
    {/* vaddph zmm1, zmm2, zmm3 */ "62f56c4858cb", FLOW_NEXT, 0, 0},
    {/* kmovq k1, rax */ "c4e1fb92c8", FLOW_NEXT, 0, 0},
    {/* tdpbssd tmm1, tmm2, tmm3 */ "c4e2635eca", FLOW_NEXT, 0, 0},
    {/* tileloadd tmm1, [rax+rbx] */ "c4e27b4b0c18", FLOW_NEXT, 0, 0},
    {/* mov r16, [r17+8] */ "d5588b4108", FLOW_NEXT, 0, 0},
    {/* add r8, rax, 0x1000 */ "62f4bc1881c000100000", FLOW_NEXT, 0, 0},
    {/* push2 rbx, rbp */ "62f46418fff5", FLOW_NEXT, 0, 0},
    {/* jmpabs */ "d500a155443322117f0000", FLOW_JUMP, 0, 0x7f1122334455},
};

START_TEST(instructions_have_their_size_flow_flags_and_target)
{
    struct sample sample = sample_open(EM_X86_64, instructions[_i].hex);
    int64_t target = instructions[_i].target;
    struct insn insn = decoder_next(sample.decoder, sample.code, 0);
    ck_assert_uint_eq(insn.size, sample.code.size);
    ck_assert_uint_eq(insn.flow, instructions[_i].flow);
    ck_assert_uint_eq(insn.flags, instructions[_i].flags);
    ck_assert_uint_eq(insn.target, target && target < 1 << 16 ? SAMPLE_ADDRESS + target : (uint64_t)target);
    while (--sample.code.size)
        ck_assert_uint_eq(decoder_next(sample.decoder, sample.code, 0).flow, FLOW_INVALID);
    sample_close(&sample);
}

START_TEST(no_instruction_is_one_invalid_byte)
{
    static const char *const cases[] = {"06",   "ffff",     "8dc0",
                                        "0f04", "66c5f877", "66666666666666666666666666666690"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = sample_open(EM_X86_64, cases[i]);
        struct insn insn = decoder_next(sample.decoder, sample.code, 0);
        ck_assert_msg(insn.flow == FLOW_INVALID && insn.size == 1, "%s", cases[i]);
        sample_close(&sample);
    }
}

/* Capstone takes 0x66 before a branch as AMD does, or drops it before another prefix; and it gives the
 * moves of control registers, ud0 and ud1 no memory operand. */
static bool is_disputed(const uint8_t *bytes, struct insn insn)
{
    const uint8_t *narrow = memchr(bytes, 0x66, insn.size);
    bool more_prefixes = narrow && (narrow > bytes || (narrow[1] & 0xfc) == 0xf0 || narrow[1] == 0x67);
    return insn.flow == FLOW_TRAP || insn.flags & INSN_UNLIKELY || (narrow && insn.flow != FLOW_NEXT) ||
           more_prefixes;
}

START_TEST(sizes_agree_with_capstone_on_random_bytes)
{
    static const uint8_t starts[] = {0x0f, 0x48, 0x66, 0xf2, 0xf3, 0xc4, 0xc5, 0x62};
    struct decoder *decoder = decoder_open(EM_X86_64);
    csh capstone;
    ck_assert_int_eq(cs_open(CS_ARCH_X86, CS_MODE_64, &capstone), CS_ERR_OK);
    cs_insn *theirs = cs_malloc(capstone);
    uint64_t seed = 11, compared = 0;
    for (int round = 0; round < 300000; round++) {
        uint8_t bytes[32];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = unit_random(&seed);
        if (round % 2)
            bytes[0] = starts[bytes[0] % sizeof starts];
        struct insn ours = decoder_next(decoder, (struct code){0, bytes, sizeof bytes}, 0);
        const uint8_t *at = bytes;
        if (ours.flow == FLOW_INVALID || is_disputed(bytes, ours) ||
            !cs_disasm_iter(capstone, &at, &(size_t){sizeof bytes}, &(uint64_t){0}, theirs))
            continue;
        if (ours.size != theirs->size)
            ck_abort_msg("%02x %02x %02x %02x, %s %s: %u bytes, not %u", bytes[0], bytes[1], bytes[2],
                         bytes[3], theirs->mnemonic, theirs->op_str, ours.size, theirs->size);
        compared++;
    }
    ck_assert_uint_gt(compared, 150000);
    cs_free(theirs, 1);
    cs_close(&capstone);
    decoder_close(decoder);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, instructions_have_their_size_flow_flags_and_target, 0, COUNT_OF(instructions));
    tcase_add_test(tests, no_instruction_is_one_invalid_byte);
    tcase_add_test(tests, sizes_agree_with_capstone_on_random_bytes);
}
