#include "tests/scanner/sample.h"
#include "tests/support/rows.h"

/* In the rows, r6 is rbp, r7 is rsp, and r31 is AArch64's sp. */
static void expect(unsigned machine, const char *hex, enum frame_kind kind, const char *rows)
{
    struct sample sample = sample_open(machine, hex);
    struct bytes cfi = {0}, text = {0};
    ck_assert_int_eq(function_unwind(sample.decoder, sample_body(&sample), 0, &cfi), kind);
    ck_assert_int_eq(function_has_frame_pointer(sample.decoder, sample_body(&sample)), kind == FRAME_POINTER);
    ck_assert_int_ge(rows_describe(machine, &cfi, &text), 0);
    ck_assert_str_eq(kind == FRAME_UNKNOWN && !cfi.count ? "" : (char *)text.items, rows);
    vec_free(&cfi);
    vec_free(&text);
    sample_close(&sample);
}

START_TEST(frame_pointer_code_is_exact_in_prologue_and_epilogue)
{
    const char *code = "55 "         /* push rbp */
                       "4889e5 "     /* mov rbp, rsp */
                       "4829c4 "     /* sub rsp, rax */
                       "e8fb0f0000 " /* call .+0x1000 */
                       "c9 "         /* leave */
                       "c3 " /* ret */;
    expect(EM_X86_64, code, FRAME_POINTER, "0:r7+8 1:r7+16,fp@16 4:r6+16,fp@16 13:r7+8");
}

START_TEST(only_a_frame_record_at_the_entry_opens_a_frame)
{
    static const struct {
        unsigned machine;
        bool opens;
        const char *hex;
    } cases[] = {
        {EM_X86_64, true, "55 4889e5 c9 c3"},
        {EM_X86_64, true, "f30f1efa 55 4883ec20 488d6c2420 c9 c3"}, /* endbr64, and lea for the link */
        {EM_X86_64, false, "55 53 4889e5 c9 c3"},                   /* rbp points at rbx */
        {EM_X86_64, false, "55 4883ec20 89f5 c3"},
        {EM_X86_64, false, "7404 55 4889e5 c3"},
        {EM_X86_64, false, "55 4889"},
        {EM_AARCH64, true, "3f2303d5 fd7bbfa9 fd030091 c0035fd6"},
        {EM_AARCH64, false, "fd7bbfa9 c0035fd6"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = sample_open(cases[i].machine, cases[i].hex);
        ck_assert_msg(function_opens_frame(sample.decoder, sample_body(&sample).parts[0]) == cases[i].opens,
                      "%s", cases[i].hex);
        sample_close(&sample);
    }
}

START_TEST(rbp_as_a_plain_register_is_restored_for_the_caller)
{
    const char *code = "55 "         /* push rbp */
                       "4883ec20 "   /* sub rsp, 32 */
                       "89f5 "       /* mov ebp, esi */
                       "e8fb0f0000 " /* call .+0x1000 */
                       "4883c420 "   /* add rsp, 32 */
                       "5d "         /* pop rbp */
                       "c3 " /* ret */;
    expect(EM_X86_64, code, FRAME_RULES, "0:r7+8 1:r7+16,fp@16 5:r7+48,fp@16 16:r7+16,fp@16 17:r7+8");
}

START_TEST(code_behind_an_early_return_has_the_frame_of_its_branch)
{
    const char *code = "53 "         /* push rbx */
                       "7402 "       /* jz 1f */
                       "5b "         /* pop rbx */
                       "c3 "         /* ret */
                       "e8fb0f0000 " /* 1: call .+0x1000 */
                       "5b "         /* pop rbx */
                       "c3 " /* ret */;
    expect(EM_X86_64, code, FRAME_RULES, "0:r7+8 1:r7+16 4:r7+8 5:r7+16 11:r7+8");
}

START_TEST(a_call_that_never_returns_does_not_spoil_what_follows)
{
    const char *code = "7406 "       /* jz 1f */
                       "50 "         /* push rax */
                       "e8fb0f0000 " /* call .+0x1000 */
                       "c3 " /* 1: ret */;
    expect(EM_X86_64, code, FRAME_RULES, "0:r7+8 3:r7+16 8:r7+8");
}

START_TEST(an_aligned_stack_is_followed_through_a_register_and_a_slot)
{
    const char *code = "4889e0 "     /* mov rax, rsp */
                       "4883e4c0 "   /* and rsp, -64 */
                       "50 "         /* push rax */
                       "31c0 "       /* xor eax, eax */
                       "4883ec08 "   /* sub rsp, 8 */
                       "488b642408 " /* mov rsp, [rsp+8] */
                       "c3 " /* ret */;
    expect(EM_X86_64, code, FRAME_RULES, "0:r7+8 7:r0+8 8:[r7+0]+8 14:[r7+8]+8 19:r7+8");
}

START_TEST(cases_of_a_switch_get_the_frame_of_the_jump)
{
    const char *code = "53 "   /* push rbx */
                       "ffe0 " /* jmp rax */
                       "31c0 " /* xor eax, eax */
                       "5b "   /* pop rbx */
                       "c3 "   /* ret */
                       "ffc0 " /* inc eax */
                       "5b "   /* pop rbx */
                       "c3 " /* ret */;
    expect(EM_X86_64, code, FRAME_RULES, "0:r7+8 1:r7+16 6:r7+8 7:r7+16 10:r7+8");
}

START_TEST(a_second_entry_starts_afresh)
{
    const char *code = "53 "   /* push rbx */
                       "5b "   /* 1: pop rbx */
                       "c3 "   /* ret */
                       "53 "   /* push rbx */
                       "31c0 " /* xor eax, eax */
                       "ebf9 " /* jmp 1b */;
    expect(EM_X86_64, code, FRAME_RULES, "0:r7+8 1:r7+16 2:r7+8 4:r7+16");
}

START_TEST(code_that_takes_over_a_frame_is_measured_from_its_return)
{
    const char *code = "ffc0 "     /* inc eax */
                       "4883c420 " /* add rsp, 32 */
                       "5d "       /* pop rbp */
                       "c3 " /* ret */;
    expect(EM_X86_64, code, FRAME_RULES, "0:r7+48,fp@16 6:r7+16,fp@16 7:r7+8");
}

START_TEST(code_that_copies_the_link_of_its_frame_needs_cfi)
{
    const char *code = "488b4500 " /* mov rax, [rbp] */
                       "50 "       /* push rax */
                       "4889e5 "   /* mov rbp, rsp */
                       "4883c428 " /* add rsp, 40 */
                       "5d "       /* pop rbp */
                       "c3 " /* ret */;
    expect(EM_X86_64, code, FRAME_RULES, "0:r7+48,fp@16 5:r7+56,fp@16 8:r6+56,fp@16 13:r7+8");
    /* The same with a tail call. */
    expect(EM_X86_64, "488b4500 50 4889e5 4883c428 5d ff2500100000", FRAME_RULES,
           "0:r7+48,fp@16 5:r7+56,fp@16 8:r6+56,fp@16 13:r7+8");
    struct sample copying = sample_open(EM_X86_64, code), called = sample_open(EM_X86_64, "55 4889e5 c9 c3");
    ck_assert(function_takes_over_frame(copying.decoder, sample_body(&copying).parts[0]));
    ck_assert(!function_takes_over_frame(called.decoder, sample_body(&called).parts[0]));
    sample_close(&copying);
    sample_close(&called);
}

START_TEST(a_later_entry_has_cfi_though_the_first_has_none)
{
    const char *code = "e8fb0f0000 " /* call .+0x1000 */
                       "ffe3 "       /* jmp rbx */
                       "55 "         /* push rbp */
                       "4889e5 "     /* mov rbp, rsp */
                       "ffd6 "       /* call rsi */
                       "5d "         /* pop rbp */
                       "c3 " /* ret */;
    expect(EM_X86_64, code, FRAME_POINTER, "0:end 7:r7+8 8:r7+16,fp@16 11:r6+16,fp@16 14:r7+8");
}

START_TEST(code_whose_frame_a_helper_builds_follows_the_frame_pointer)
{
    const char *code = "e8fb0f0000 " /* call .+0x1000 */
                       "488945d0 "   /* mov [rbp-48], rax */
                       "e9fb1f0000 " /* jmp .+0x2000 */;
    expect(EM_X86_64, code, FRAME_POINTER, "0:r6+16,fp@16");
}

START_TEST(a_trace_that_never_returns_gets_no_cfi)
{
    const char *code = "4883c4f0 "     /* add rsp, -16 */
                       "ffc3 "         /* 1: inc ebx */
                       "83fb64 "       /* cmp ebx, 100 */
                       "0f8ffa0f0000 " /* jg .+0x1000 */
                       "ebf3 " /* jmp 1b */;
    expect(EM_X86_64, code, FRAME_UNKNOWN, "");
}

START_TEST(returns_that_disagree_get_no_cfi)
{
    const char *code = "7402 " /* jz 1f */
                       "50 "   /* push rax */
                       "c3 "   /* 2: ret */
                       "c3 " /* 1: ret */;
    expect(EM_X86_64, code, FRAME_UNKNOWN, "");
}

START_TEST(the_stack_ends_where_the_depth_is_lost)
{
    const char *code = "7401 "   /* jz 1f */
                       "c3 "     /* ret */
                       "4829c4 " /* 1: sub rsp, rax */
                       "0f0b " /* ud2 */;
    expect(EM_X86_64, code, FRAME_RULES, "0:r7+8 6:end");
}

START_TEST(apx_pushes_two_registers_at_once)
{
    const char *code = "62f46418fff5 " /* push2 rbx, rbp */
                       "31ed "         /* xor ebp, ebp */
                       "62f454188fc3 " /* pop2 rbp, rbx */
                       "c3";
    expect(EM_X86_64, code, FRAME_RULES, "0:r7+8 6:r7+24,fp@24 14:r7+8");
}

START_TEST(a_cold_part_has_the_frame_that_jumps_to_it)
{
    struct sample sample = sample_open(EM_X86_64, "53 "           /* push rbx */
                                                  "0f84f90f0000 " /* jz .+0xfff */
                                                  "5b "           /* pop rbx */
                                                  "c3 " /* ret */);
    struct code parts[] = {sample.code, {SAMPLE_ADDRESS + 0x1000, (const uint8_t *)"\x5b\xc3", 2}};
    struct bytes cfi = {0}, text = {0};
    ck_assert_int_eq(function_unwind(sample.decoder, (struct body){parts, 2}, 1, &cfi), FRAME_RULES);
    rows_describe(EM_X86_64, &cfi, &text);
    ck_assert_str_eq((char *)text.items, "0:r7+16 1:r7+8");
    vec_free(&cfi);
    vec_free(&text);
    sample_close(&sample);
}

START_TEST(aarch64_frame_record_with_a_signed_return_address)
{
    const char *code = "3f2303d5 " /* paciasp */
                       "fd7bbea9 " /* stp x29, x30, [sp, -32]! */
                       "fd030091 " /* mov x29, sp */
                       "00040094 " /* bl .+0x1000 */
                       "fd7bc2a8 " /* ldp x29, x30, [sp], 32 */
                       "bf2303d5 " /* autiasp */
                       "c0035fd6 " /* ret */;
    expect(EM_AARCH64, code, FRAME_POINTER,
           "0:r31+0 4:r31+0,signed 8:r31+32,fp@32,ra@24,signed 12:r29+32,fp@32,ra@24,signed 20:r31+0,signed "
           "24:r31+0");
}

START_TEST(aarch64_frame_without_a_frame_pointer)
{
    const char *code = "ffc300d1 " /* sub sp, sp, 48 */
                       "fe1700f9 " /* str x30, [sp, 40] */
                       "00013fd6 " /* blr x8 */
                       "fe1740f9 " /* ldr x30, [sp, 40] */
                       "ffc30091 " /* add sp, sp, 48 */
                       "c0035fd6 " /* ret */;
    expect(EM_AARCH64, code, FRAME_RULES, "0:r31+0 4:r31+48 8:r31+48,ra@8 20:r31+0");
}

START_TEST(any_mix_of_frame_instructions_gives_well_formed_cfi)
{
    static const char *const pieces[2][12] = {
        {"55", "5d", "4889e5", "c9", "c3", "4883ec18", "4883e4f0", "7405", "ebf6", "e800100000", "ffe0",
         "488b2424"},
        {"fd7bbfa9", "fd7bc1a8", "fd030091", "bf030091", "c0035fd6", "ffc300d1", "3f2303d5", "600000b4",
         "fcffff17", "00040094", "00021fd6", "fe1740f9"},
    };
    struct bytes cfi = {0}, text = {0};
    uint64_t seed = 3, known = 0;
    for (unsigned is_arm = 0; is_arm < 2; is_arm++) {
        unsigned machine = is_arm ? EM_AARCH64 : EM_X86_64;
        struct decoder *decoder = decoder_open(machine);
        for (int round = 0; round < 20000; round++) {
            uint8_t bytes[200];
            struct code code = {SAMPLE_ADDRESS, bytes, 0};
            for (size_t left = 1 + unit_random(&seed) % 40; left; left--)
                code.size += sample_parse(pieces[is_arm][unit_random(&seed) % 12], bytes + code.size);
            bytes[unit_random(&seed) % code.size] = unit_random(&seed);
            cfi.count = text.count = 0;
            int kind = function_unwind(decoder, (struct body){&code, 1}, 0, &cfi);
            if (kind < 0 || (size_t)rows_describe(machine, &cfi, &text) >= code.size)
                ck_abort_msg("round %d for machine %u", round, machine);
            known += kind != FRAME_UNKNOWN;
        }
        decoder_close(decoder);
    }
    ck_assert_uint_gt(known, 4000);
    vec_free(&cfi);
    vec_free(&text);
}

START_TEST(no_decoder_no_cfi)
{
    struct code code = {SAMPLE_ADDRESS, (const uint8_t *)"\xc3", 1};
    struct bytes cfi = {0};
    ck_assert_int_eq(function_unwind(NULL, (struct body){&code, 1}, 0, &cfi), FRAME_UNKNOWN);
    ck_assert_uint_eq(cfi.count, 0);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, frame_pointer_code_is_exact_in_prologue_and_epilogue);
    tcase_add_test(tests, only_a_frame_record_at_the_entry_opens_a_frame);
    tcase_add_test(tests, rbp_as_a_plain_register_is_restored_for_the_caller);
    tcase_add_test(tests, code_behind_an_early_return_has_the_frame_of_its_branch);
    tcase_add_test(tests, a_call_that_never_returns_does_not_spoil_what_follows);
    tcase_add_test(tests, an_aligned_stack_is_followed_through_a_register_and_a_slot);
    tcase_add_test(tests, cases_of_a_switch_get_the_frame_of_the_jump);
    tcase_add_test(tests, a_second_entry_starts_afresh);
    tcase_add_test(tests, code_that_takes_over_a_frame_is_measured_from_its_return);
    tcase_add_test(tests, code_that_copies_the_link_of_its_frame_needs_cfi);
    tcase_add_test(tests, a_later_entry_has_cfi_though_the_first_has_none);
    tcase_add_test(tests, code_whose_frame_a_helper_builds_follows_the_frame_pointer);
    tcase_add_test(tests, a_trace_that_never_returns_gets_no_cfi);
    tcase_add_test(tests, returns_that_disagree_get_no_cfi);
    tcase_add_test(tests, the_stack_ends_where_the_depth_is_lost);
    tcase_add_test(tests, apx_pushes_two_registers_at_once);
    tcase_add_test(tests, a_cold_part_has_the_frame_that_jumps_to_it);
    tcase_add_test(tests, aarch64_frame_record_with_a_signed_return_address);
    tcase_add_test(tests, aarch64_frame_without_a_frame_pointer);
    tcase_add_test(tests, any_mix_of_frame_instructions_gives_well_formed_cfi);
    tcase_add_test(tests, no_decoder_no_cfi);
}
