#include "tests/scanner/sample.h"

/* The first instruction of each is decoded. Targets are given from its start, unless above 2^24. */
static const struct {
    const char *hex;
    enum flow flow;
    unsigned flags;
    int64_t target;
} instructions[] = {
    {/* ret */ "c0035fd6", FLOW_RETURN, 0, 0},
    {/* retaa */ "ff0b5fd6", FLOW_RETURN, 0, 0},
    {/* bl .+0x1000 */ "00040094", FLOW_CALL, 0, 0x1000},
    {/* b .-8 */ "feffff17", FLOW_JUMP, 0, -8},
    {/* b.al .-8 */ "ceffff54", FLOW_JUMP, 0, -8},
    {/* b.ne .-0x200 */ "01f0ff54", FLOW_BRANCH, 0, -0x200},
    {/* cbz x3, .+16 */ "830000b4", FLOW_BRANCH, 0, 16},
    {/* tbnz x3, 40, .-16 */ "83ff47b7", FLOW_BRANCH, 0, -16},
    {/* blr x8 */ "00013fd6", FLOW_INDIRECT_CALL, 0, 0},
    {/* blraa x8, x9 */ "09093fd7", FLOW_INDIRECT_CALL, 0, 0},
    {/* br x16 */ "00021fd6", FLOW_INDIRECT_JUMP, 0, 0},
    {/* brk 1 */ "200020d4", FLOW_TRAP, 0, 0},
    {/* svc 0 */ "010000d4", FLOW_NEXT, 0, 0},
    {/* nop */ "1f2003d5", FLOW_NEXT, INSN_NOP, 0},
    {/* bti c */ "5f2403d5", FLOW_NEXT, INSN_PROLOGUE, 0},
    {/* paciasp */ "3f2303d5", FLOW_NEXT, INSN_PROLOGUE, 0},
    {/* autiasp */ "bf2303d5", FLOW_NEXT, 0, 0},
    {/* stp x29, x30, [sp, -32]! */ "fd7bbea9", FLOW_NEXT, INSN_PROLOGUE, 0},
    {/* adr x0, .-3 */ "e0ffff30", FLOW_NEXT, INSN_PC_OPERAND | INSN_ADDRESS, -3},
    {/* ldr x16, .+8 */ "50000058", FLOW_NEXT, INSN_PC_OPERAND, 8},
    {/* adrp x1, .+0x2000 */ "010000d0 "
                             "e00302aa " /* mov x0, x2 */
                             "218c0491 " /* add x1, x1, 0x123 */,
     FLOW_NEXT, INSN_PC_OPERAND | INSN_ADDRESS, 0x2123},
    {/* adrp x1, .+0x2000 */ "010000d0 " /* ldr x2, [x1, 0x40] */ "222040f9", FLOW_NEXT, INSN_PC_OPERAND,
     0x2040},
    {"a88a88d2 " /* mov x8, 0x4455 */
     "6846a4f2 " /* movk x8, 0x2233, lsl 16 */
     "00040091 " /* add x0, x0, 1 */
     "28e2cff2 " /* movk x8, 0x7f11, lsl 32 */,
     FLOW_NEXT, INSN_ADDRESS, 0x7f1122334455},
    {/* zeros */ "00000000", FLOW_INVALID, 0, 0},
    {/* unallocated among the shifts */ "0000c08b", FLOW_NEXT, INSN_UNLIKELY, 0},
    /* Capstone 4 knows none of these. */
    {/* casal x0, x1, [x2] */ "41fce0c8", FLOW_NEXT, 0, 0},
    {/* ldaddal x0, x1, [x2] */ "4100e0f8", FLOW_NEXT, 0, 0},
    {/* fjcvtzs w0, d1 */ "20007e1e", FLOW_NEXT, 0, 0},
    {/* fmla z0.s, p0/m, z1.s, z2.s */ "2000a265", FLOW_NEXT, 0, 0},
};

START_TEST(instructions_have_their_flow_flags_and_target)
{
    struct sample sample = sample_open(EM_AARCH64, instructions[_i].hex);
    int64_t target = instructions[_i].target;
    struct insn insn = decoder_next(sample.decoder, sample.code, 0);
    ck_assert_uint_eq(insn.size, 4);
    ck_assert_uint_eq(insn.flow, instructions[_i].flow);
    ck_assert_uint_eq(insn.flags, instructions[_i].flags);
    ck_assert_uint_eq(insn.target, target && target < 1 << 24 ? SAMPLE_ADDRESS + target : (uint64_t)target);
    sample_close(&sample);
}

START_TEST(a_sweep_from_an_odd_address_falls_back_into_step)
{
    struct sample sample = sample_open(EM_AARCH64, "1f2003d5 c0035fd6 1f20");
    struct insn odd = decoder_next(sample.decoder, sample.code, 1),
                cut = decoder_next(sample.decoder, sample.code, 8);
    ck_assert(odd.flow == FLOW_INVALID && odd.size == 3);
    ck_assert(cut.flow == FLOW_INVALID && cut.size == 2);
    sample_close(&sample);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, instructions_have_their_flow_flags_and_target, 0, COUNT_OF(instructions));
    tcase_add_test(tests, a_sweep_from_an_odd_address_falls_back_into_step);
}
