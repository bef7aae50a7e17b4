#include "tests/scanner/sample.h"

/* A made-up process: a loaded object at NATIVE, and other memory at HEAP. */
#define NATIVE (SAMPLE_ADDRESS + 0x10000)
#define HEAP (SAMPLE_ADDRESS + 0x20000)

static uint8_t memory[0x20000];
static size_t reads;

static size_t read_memory(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    reads++;
    if (address - NATIVE > sizeof memory - size)
        return 0;
    memcpy(out, memory + (address - NATIVE), size);
    return size;
}

static const char *symbol(void *context, uint64_t address)
{
    static const char *const names[] = {"sin", "_ZN2v88internal7Runtime5ThrowEPKc", "a;b]\n", "cos"};
    (void)context;
    return address % 16 == 0 && (address - NATIVE) / 16 < COUNT_OF(names) ? names[(address - NATIVE) / 16]
                                                                          : NULL;
}

static bool is_native(void *context, uint64_t address)
{
    (void)context;
    return address >= NATIVE && address < HEAP;
}

static struct surroundings around;

static void reset(void)
{
    memset(memory, 0, sizeof memory);
    around = (struct surroundings){NULL, read_memory, symbol, is_native};
}

static void place(uint64_t address, const char *hex)
{
    sample_parse(hex, memory + (address - NATIVE));
}

static void expect_of(struct sample *sample, const char *origin, const char *words)
{
    struct bytes name = {0};
    uint64_t fingerprint;
    char expected[200];
    ck_assert_int_eq(
        function_describe(sample->decoder, sample_body(sample), &around, origin, &fingerprint, &name), 0);
    ck_assert_uint_eq(fingerprint, function_fingerprint(sample->decoder, sample_body(sample)));
    snprintf(expected, sizeof expected, "jit_%010llx%s%s", (unsigned long long)fingerprint, *words ? " " : "",
             words);
    ck_assert_str_eq((char *)name.items, expected);
    vec_free(&name);
}

static void expect(unsigned machine, const char *hex, const char *words)
{
    struct sample sample = sample_open(machine, hex);
    expect_of(&sample, NULL, words);
    sample_close(&sample);
}

static const struct {
    unsigned machine;
    const char *hex, *words;
} traits[] = {
    {EM_X86_64,
     "ffc8 " /* 1: dec eax */
     "75fc " /* jnz 1b */
     "c3 " /* ret */,
     "[loop]"},
    {EM_X86_64,
     "e8fbffffff " /* call top */
     "c3 " /* ret */,
     "[recursive]"},
    {EM_X86_64,
     "f20f59c1 " /* mulsd xmm0, xmm1 */
     "c3 " /* ret */,
     "[fp]"},
    {EM_X86_64,
     "0f57c0 " /* xorps xmm0, xmm0 */
     "0f1107 " /* movups [rdi], xmm0 */
     "c3 " /* ret */,
     ""},
    {EM_X86_64,
     "660ffec1 " /* paddd xmm0, xmm1 */
     "c3 " /* ret */,
     "[simd128]"},
    {EM_X86_64,
     "c4e275b8c2 " /* vfmadd231ps ymm0, ymm1, ymm2 */
     "660ffec1 "   /* paddd xmm0, xmm1 */
     "c3 " /* ret */,
     "[fp simd256]"},
    {EM_X86_64,
     "62f2754850c2 " /* vpdpbusd zmm0, zmm1, zmm2 */
     "c3 " /* ret */,
     "[simd512]"},
    {EM_X86_64,
     "62f1f77858c2 " /* vaddsd xmm0, xmm1, xmm2, {rz-sae} */
     "c3 " /* ret */,
     "[fp]"},
    {EM_X86_64,
     "c4e2635eca " /* tdpbssd tmm1, tmm2, tmm3 */
     "c3 " /* ret */,
     "[matrix]"},
    {EM_X86_64,
     "f00fb137 " /* lock cmpxchg [rdi], esi */
     "0f05 "     /* syscall */
     "c3 " /* ret */,
     "[atomic syscall]"},
    {EM_X86_64,
     "f0834424c000 " /* lock add dword ptr [rsp-64], 0 */
     "c3 " /* ret */,
     ""},
    {EM_X86_64,
     "488b07 " /* mov rax, [rdi] */
     "ff6008 " /* jmp [rax+8] */,
     "[stub]"},
    {EM_AARCH64,
     "0008611e " /* 1: fmul d0, d0, d1 */
     "e0ffffb5 " /* cbnz x0, 1b */
     "c0035fd6 " /* ret */,
     "[loop fp]"},
    {EM_AARCH64,
     "20cc224e " /* fmla v0.4s, v1.4s, v2.4s */
     "4100e0f8 " /* ldaddal x0, x1, [x2] */
     "010000d4 " /* svc 0 */
     "c0035fd6 " /* ret */,
     "[fp simd128 atomic syscall]"},
    {EM_AARCH64,
     "2000a204 " /* add z0.s, z1.s, z2.s */
     "20fcdfc8 " /* ldar x0, [x1] */
     "c0035fd6 " /* ret */,
     "[sve]"},
};

START_TEST(names_say_what_the_code_does)
{
    expect(traits[_i].machine, traits[_i].hex, traits[_i].words);
}

START_TEST(a_slow_path_that_jumps_back_is_no_loop)
{
    expect(EM_X86_64,
           "7401 " /* jz 2f */
           "c3 "   /* 1: ret */
           "ffc0 " /* 2: inc eax */
           "ebfb " /* jmp 1b */,
           "");
}

START_TEST(callees_are_named_once_and_at_most_three)
{
    const char *code = "e8fbff0000 "           /* call top+0x10000 */
                       "e8f6ff0000 "           /* call top+0x10000 */
                       "48b810001100007f0000 " /* movabs rax, 0x7f0000110010 */
                       "ffd0 "                 /* call rax */
                       "e805000100 "           /* call top+0x10020 */
                       "e810000100 "           /* call top+0x10030 */
                       "c3 " /* ret */;
    expect(EM_X86_64, code, "[calls:sin,Throw,a_b__]");
}

START_TEST(callees_are_found_through_slots_and_trampolines)
{
    place(HEAP, "f30f1efa " /* endbr64 */
                "ff25f6000000 " /* jmp [rip+0xf6] */);
    place(HEAP + 0x100, "00001100007f0000");
    place(HEAP + 0x200, "30001100007f0000");
    expect(EM_X86_64,
           "e8fbff0100 "   /* call top+0x20000 */
           "ff15f5010200 " /* call [rip+0x201f5] */
           "c3 " /* ret */,
           "[calls:sin,cos]");
}

START_TEST(callees_are_found_through_veneers)
{
    place(HEAP, "50000058 " /* ldr x16, .+8 */
                "00021fd6 " /* br x16 */
                "00001100007f0000 " /* .quad 0x7f0000110000 */);
    const char *code = "00800094 " /* bl .+0x20000 */
                       "080680d2 " /* mov x8, 0x30 */
                       "2802a0f2 " /* movk x8, 0x11, lsl 16 */
                       "08e0cff2 " /* movk x8, 0x7f00, lsl 32 */
                       "00013fd6 " /* blr x8 */
                       "c0035fd6 " /* ret */;
    expect(EM_AARCH64, code, "[calls:sin,cos]");
}

START_TEST(a_function_that_ends_in_a_jump_is_no_trampoline)
{
    place(HEAP, "ffc0 " /* inc eax */
                "e9f9fffeff " /* jmp top-0x10000 */);
    expect(EM_X86_64,
           "e8fbff0100 " /* call top+0x20000 */
           "c3 " /* ret */,
           "");
}

START_TEST(an_address_that_led_nowhere_is_not_read_again)
{
    struct sample sample = sample_open(EM_X86_64, "e8fbff0100 " /* call top+0x20000 */
                                                  "c3 " /* ret */);
    reads = 0;
    expect_of(&sample, NULL, "");
    expect_of(&sample, NULL, "");
    ck_assert_uint_eq(reads, 1);
    sample_close(&sample);
}

START_TEST(strings_come_from_objects_and_pools_but_not_from_the_heap)
{
    const char *pool = "488d3d01000000 " /* lea rdi, [rip+1] */
                       "c3 "             /* ret */
                       "6e6f2073756368206b657900 " /* .asciz "no such key" */;
    strcpy((char *)memory + 0x1001, "bad \"index\"; sorry, it is far too large");
    strcpy((char *)memory + 0x11001, "a secret");
    expect(EM_X86_64,
           "48bf01101100007f0000 " /* movabs rdi, 0x7f0000111001 */
           "c3 " /* ret */,
           "[\"bad _index__ sorry, it is far to\"]");
    expect(EM_X86_64,
           "48bf01101200007f0000 " /* movabs rdi, 0x7f0000121001 */
           "c3 " /* ret */,
           "");
    expect(EM_X86_64, pool, "[\"no such key\"]");
    around.read = NULL;
    expect(EM_X86_64, pool, "");
}

START_TEST(the_origin_comes_last_and_needs_no_decoder)
{
    struct sample sample = sample_open(EM_X86_64, /* jmp . */ "ebfe");
    expect_of(&sample, "libpcre2-8", "[loop from:libpcre2-8]");
    expect_of(&(struct sample){decoder_open(EM_RISCV), sample.code}, "libpcre2-8", "[from:libpcre2-8]");
    sample_close(&sample);
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, reset, NULL);
    tcase_add_loop_test(tests, names_say_what_the_code_does, 0, COUNT_OF(traits));
    tcase_add_test(tests, a_slow_path_that_jumps_back_is_no_loop);
    tcase_add_test(tests, callees_are_named_once_and_at_most_three);
    tcase_add_test(tests, callees_are_found_through_slots_and_trampolines);
    tcase_add_test(tests, callees_are_found_through_veneers);
    tcase_add_test(tests, a_function_that_ends_in_a_jump_is_no_trampoline);
    tcase_add_test(tests, an_address_that_led_nowhere_is_not_read_again);
    tcase_add_test(tests, strings_come_from_objects_and_pools_but_not_from_the_heap);
    tcase_add_test(tests, the_origin_comes_last_and_needs_no_decoder);
}
