#include "tests/scanner/sample.h"

static uint64_t fingerprint_of(unsigned machine, const char *hex)
{
    struct sample sample = sample_open(machine, hex);
    uint64_t fingerprint = function_fingerprint(sample.decoder, sample_body(&sample));
    sample.code.address += 0x12340;
    ck_assert_uint_eq(function_fingerprint(sample.decoder, sample_body(&sample)), fingerprint);
    sample_close(&sample);
    return fingerprint;
}

struct pair {
    unsigned machine;
    const char *one, *other;
};

/* A return is added to each. */
static const struct pair alike[] = {
    {EM_X86_64, /* call .+0x1000 */ "e8fb0f0000", /* call .-0x2000 */ "e8fbdfffff"},
    {EM_X86_64, /* jz .+0x10 */ "740e", /* jz .+0x2000 */ "0f84fa1f0000"},
    {EM_X86_64, /* movabs rax, 0x7f1122334455 */ "48b855443322117f0000",
     /* mov eax, 0x41223340 */ "b840332241"},
    {EM_X86_64, /* movabs rax, 0xfffa7f1122334450 */ "48b850443322117ffaff",
     /* movabs rax, 0xfffa7e9988776650 */ "48b850667788997efaff"},
    {EM_X86_64, /* mov rax, [rip+0x100] */ "488b0500010000", /* mov rax, [rip-0x9000] */ "488b050070ffff"},
    {EM_X86_64, /* mov eax, [0x41223340] */ "8b042540332241", /* mov eax, [0x40998870] */ "8b042570889940"},
    {EM_X86_64, /* cmp dword ptr [rsi+8], 0x1000a18 */ "817e08180a0001",
     /* cmp dword ptr [rsi+8], 0x1043210 */ "817e0810320401"},
    {EM_X86_64, /* mov rax, [rdi] */ "488b07", /* mov r9, [r13] */ "4d8b4d00"},
    {EM_X86_64, /* cmp eax, 1000 */ "3de8030000", /* cmp r8d, 1000 */ "4181f8e8030000"},
    {EM_X86_64, /* add eax, 8 */ "83c008", /* lea ecx, [rax+8] */ "8d4808"},
    {EM_X86_64, /* mov rax, rbx */ "4889d8", ""},
    {EM_X86_64, /* jl .+0x1000 */ "0f8cfa0f0000", /* jge .+0x1000 */ "0f8dfa0f0000"},
    {EM_X86_64, /* movsd xmm1, [r14+0xc8b8] */ "f2410f108eb8c80000",
     /* movsd xmm1, [r14+0xd9c0] */ "f2410f108ec0d90000"},
    {EM_X86_64, /* lea r11, [r11-0x800] */ "4d8d9b00f8ffff",
     /* movabs r11, 0x7f1122334455 */ "49bb55443322117f0000"},
    {EM_AARCH64, /* madd x0, x1, x2, x3 */ "200c029b", /* madd x4, x5, x6, x7 */ "a41c069b"},
    {EM_AARCH64, /* cbz x0, .+0x100 */ "000800b4", /* cbnz x1, .+0x100 */ "010800b5"},
    {EM_X86_64, /* nop dword ptr [rax+rax+0x1234] */ "0f1f840034120000", ""},
    {EM_X86_64, /* jmp over data */ "eb03 112233", "eb02 4455"},
    {EM_X86_64, /* ret, then an address */ "c3 50c32233117f0000", "c3 e8aa7766557e0000"},
    {EM_AARCH64, /* bl .+0x1000 */ "00040094", /* bl .-0x2000 */ "00f8ff97"},
    {EM_AARCH64, /* tbz x1, 3, .+0x100 */ "01081836", /* tbz x1, 3, .-0x200 */ "01f01f36"},
    {EM_AARCH64, /* adrp x1; add x1 */ "010000d0 218c0491", /* adr x1 */ "e1ffff30"},
    {EM_AARCH64, /* adrp x1; ldr x2, [x1, ...] */ "010000d0 222040f9", "210000d0 224440f9"},
    {EM_AARCH64, /* mov x8; movk; movk */ "a88a88d2 6846a4f2 28e2cff2",
     /* mov x8; movk */ "082282d2 4844a4f2"},
    {EM_AARCH64, /* bti c; paciasp; autiasp */ "5f2403d5 3f2303d5 bf2303d5", ""},
};

static const struct pair unlike[] = {
    {EM_X86_64, /* mov eax, 1 */ "b801000000", /* mov eax, 2 */ "b802000000"},
    {EM_X86_64, /* add eax, 1 */ "83c001", /* add rax, 1 */ "4883c001"},
    {EM_X86_64, /* lea eax, [rdi+100001] */ "8d87a1860100", /* lea eax, [rdi+100002] */ "8d87a2860100"},
    {EM_X86_64, /* inc eax; neg eax */ "ffc0 f7d8", /* neg eax; inc eax */ "f7d8 ffc0"},
    {EM_X86_64, /* mov eax, 1000000 */ "b840420f00", /* mov eax, 2000000 */ "b880841e00"},
    {EM_X86_64, /* imul eax, eax, 1103515245 */ "69c06d4ec641", /* imul eax, eax, 22695477 */ "69c0354e5a01"},
    {EM_X86_64, /* movabs rax, 0x4000000000000000 */ "48b80000000000000040",
     /* movabs rax, 0x4010000000000000 */ "48b80000000000001040"},
    {EM_X86_64, /* mov rax, [rdi+8] */ "488b4708", /* mov rax, [rdi+16] */ "488b4710"},
    {EM_X86_64, /* mov rax, [rdi+0x800] */ "488b8700080000", /* mov rax, [rdi+0x808] */ "488b8708080000"},
    {EM_X86_64, /* mov dword ptr [rdi+8], 1 */ "c7470801000000",
     /* mov dword ptr [rdi+8], 2 */ "c7470802000000"},
    {EM_X86_64, /* jz .+0x1000 */ "0f84fa0f0000", /* jl .+0x1000 */ "0f8cfa0f0000"},
    {EM_X86_64, /* jmp rax; then a case that adds */ "ffe0 01d8 01c8", /* or subtracts */ "ffe0 01d8 29c8"},
    {EM_AARCH64, /* mov x0, 1 */ "200080d2", /* mov x0, 2 */ "400080d2"},
    {EM_AARCH64, /* ldr x0, [x1, 8] */ "200440f9", /* ldr x0, [x1, 16] */ "200840f9"},
    {EM_AARCH64, /* tbz x1, 3, .+0x100 */ "01081836", /* tbz x1, 4, .+0x100 */ "01082036"},
};

static bool have_one_fingerprint(struct pair pair)
{
    char one[100], other[100];
    const char *end = pair.machine == EM_X86_64 ? "c3" : "c0035fd6";
    snprintf(one, sizeof one, "%s%s", pair.one, end);
    snprintf(other, sizeof other, "%s%s", pair.other, end);
    return fingerprint_of(pair.machine, one) == fingerprint_of(pair.machine, other);
}

START_TEST(what_differs_between_runs_is_left_out)
{
    ck_assert(have_one_fingerprint(alike[_i]));
}

START_TEST(what_tells_functions_apart_is_kept)
{
    ck_assert(!have_one_fingerprint(unlike[_i]));
}

START_TEST(the_order_within_a_larger_function_is_left_out)
{
    /* Twelve times inc eax, before or after neg ecx. */
    ck_assert(
        have_one_fingerprint((struct pair){EM_X86_64, "ffc0ffc0ffc0ffc0ffc0ffc0ffc0ffc0ffc0ffc0ffc0ffc0 f7d9",
                                           "f7d9 ffc0ffc0ffc0ffc0ffc0ffc0ffc0ffc0ffc0ffc0ffc0ffc0"}));
}

/* Users' hint files hold such values. If one must change, count up FINGERPRINT_VERSION. */
START_TEST(fingerprints_of_version_1_are_pinned)
{
    const char *x86 = "55 "                   /* push rbp */
                      "4889e5 "               /* mov rbp, rsp */
                      "48b855443322117f0000 " /* movabs rax, 0x7f1122334455 */
                      "62f27548b88004100000 " /* 1: vfmadd231ps zmm0, zmm1, [rax+0x1004] */
                      "694df86d4ec641 "       /* imul ecx, [rbp-8], 1103515245 */
                      "81f9e8030000 "         /* cmp ecx, 1000 */
                      "7ce7 "                 /* jl 1b */
                      "e8fb0f0000 "           /* call .+0x1000 */
                      "5d "                   /* pop rbp */
                      "c3 " /* ret */;
    const char *arm = "fd7bbfa9 " /* stp x29, x30, [sp, -16]! */
                      "a88a88d2 " /* mov x8, 0x4455 */
                      "6846a4f2 " /* movk x8, 0x2233, lsl 16 */
                      "0101e0f8 " /* 1: ldaddal x0, x1, [x8] */
                      "e1ffffb5 " /* cbnz x1, 1b */
                      "00040094 " /* bl .+0x1000 */
                      "fd7bc1a8 " /* ldp x29, x30, [sp], 16 */
                      "c0035fd6 " /* ret */;
    struct code other = {SAMPLE_ADDRESS, (const uint8_t *)"any other machine", 17};
    ck_assert_uint_eq(fingerprint_of(EM_X86_64, x86), 0xa907bdfff5);
    ck_assert_uint_eq(fingerprint_of(EM_AARCH64, arm), 0x54fb76c578);
    ck_assert_uint_eq(function_fingerprint(NULL, (struct body){&other, 1}), 0xe96fd462cc);
}

/* Random bytes reach every opcode, and all the ways that a listing can end. */
START_TEST(fingerprints_of_random_bytes_are_pinned_whatever_the_capstone)
{
    static const unsigned machines[] = {EM_X86_64, EM_AARCH64};
    static const uint64_t sums[] = {0x26e073f43b695f, 0x26f924df644c4d};
    struct decoder *decoder = decoder_open(machines[_i]);
    uint64_t seed = 5, sum = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t bytes[96];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = unit_random(&seed);
        struct code code = {SAMPLE_ADDRESS, bytes, sizeof bytes};
        sum += function_fingerprint(decoder, (struct body){&code, 1});
    }
    ck_assert_uint_eq(sum, sums[_i]);
    decoder_close(decoder);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, what_differs_between_runs_is_left_out, 0, COUNT_OF(alike));
    tcase_add_loop_test(tests, what_tells_functions_apart_is_kept, 0, COUNT_OF(unlike));
    tcase_add_test(tests, the_order_within_a_larger_function_is_left_out);
    tcase_add_test(tests, fingerprints_of_version_1_are_pinned);
    tcase_add_loop_test(tests, fingerprints_of_random_bytes_are_pinned_whatever_the_capstone, 0, 2);
}
