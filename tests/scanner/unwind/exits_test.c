#include "code_exit.h"
#include "tests/scanner/sample.h"

static struct code code_at(void *sample, uint64_t address)
{
    struct code code = ((struct sample *)sample)->code;
    return range_holds(code_range(code), address) ? code : (struct code){0};
}

static void put_value(struct bytes *text, const char *label, struct traced_value value)
{
    if (value.is_known)
        bytes_printf(text, value.is_saved ? "%s[r%u%+d]" : "%sr%u%+d", label, value.base, (int)value.offset);
    else
        bytes_printf(text, "%s?", label);
}

/* Each exit is told as its target or return address, its stack pointer and its frame pointer. r6 is rbp, r7
 * is rsp, and r31 is AArch64's sp. */
static void expect(unsigned machine, const char *hex, const char *expected)
{
    struct sample sample = sample_open(machine, hex);
    struct code_exit exits[MOST_EXITS];
    struct bytes text = {0};
    size_t count =
        code_find_exits(sample.decoder, (struct code_source){&sample, code_at, 256}, SAMPLE_ADDRESS, exits);
    for (const struct code_exit *exit = exits; exit < exits + count; exit++) {
        if (exit->kind == EXIT_DISPATCH)
            bytes_printf(&text, "*");
        else if (exit->kind == EXIT_JUMP)
            bytes_printf(&text, "%#x", (unsigned)(exit->target - SAMPLE_ADDRESS));
        else
            put_value(&text, "", exit->return_address);
        put_value(&text, " ", exit->registers[machine == EM_X86_64 ? 7 : 31]);
        put_value(&text, " ", exit->registers[machine == EM_X86_64 ? 6 : 29]);
        bytes_printf(&text, ";");
    }
    ck_assert_str_eq(count ? (char *)text.items : "", expected);
    vec_free(&text);
    sample_close(&sample);
}

START_TEST(side_exit_of_an_endless_loop_shows_the_frame)
{
    const char *code = "48ffcf "   /* dec rdi */
                       "7402 "     /* je .+4 */
                       "ebf9 "     /* jmp to the start */
                       "50 58 "    /* push rax; pop rax */
                       "4883c418 " /* add rsp, 24 */
                       "5d c3";    /* pop rbp; ret */
    expect(EM_X86_64, code, "[r7+32] r7+40 [r7+24];");
    expect(EM_X86_64, "c9 c3", "[r6+8] r6+16 [r6+0];");
    expect(EM_AARCH64, "ff830091 fd7bc1a8 c0035fd6", "[r31+40] r31+48 [r31+32];");
    expect(EM_AARCH64, "c0035fd6", "r30+0 r31+0 r29+0;");
}

START_TEST(jump_by_a_constant_register_is_followed)
{
    const char *code = "49bb40001000007f0000 " /* mov r11, the start + 64 */
                       "4d8d5bd2 "             /* lea r11, [r11 - 46] */
                       "41ffe3 cc "            /* jmp r11 */
                       "5b c3";                /* pop rbx; ret */
    expect(EM_X86_64, code, "[r7+8] r7+16 r6+0;");
    expect(EM_X86_64, "49bb0f001000007f0000 ffe0 cccccc 5b c3", "* r7+0 r6+0;"); /* jmp rax */
}

START_TEST(return_address_may_pass_through_a_register)
{
    expect(EM_X86_64, "59 4883c410 ffe1", "[r7+0] r7+24 r6+0;"); /* pop rcx; add rsp, 16; jmp rcx */
    expect(EM_X86_64, "59 4883c410 51 c3", "[r7+0] r7+24 r6+0;");
    expect(EM_X86_64, "488b0c24 ffe1", "* r7+0 r6+0;"); /* it stays on the stack */
    expect(EM_X86_64, "6a01 c3", "");
}

START_TEST(jump_out_of_the_code_is_an_exit)
{
    expect(EM_X86_64, "4883c420 e9f70f0000", "0x1000 r7+32 r6+0;");
    expect(EM_X86_64, "c9 ffe0", "* r6+8 [r6+0];");
}

START_TEST(callee_may_pop_its_arguments)
{
    expect(EM_X86_64, "50 50 e802000000 5b c3 c21000", "[r7+8] r7+16 r6+0;");
}

START_TEST(call_may_never_return)
{
    /* je over it; call; ret; pop rbx; ret */
    expect(EM_X86_64, "7406 e8f90f0000 c3 5b c3", "[r7+8] r7+16 r6+0;[r7+0] r7+8 r6+0;");
    expect(EM_X86_64, "e8fb0f0000 55 5d c3", ""); /* another function follows */
}

START_TEST(stack_pointer_that_is_lost_gives_no_exit)
{
    expect(EM_X86_64, "4801f4 c3", "");
    expect(EM_X86_64, "ebfe", "");
}

START_TEST(call_is_read_backwards)
{
    static const struct {
        unsigned machine;
        const char *hex;
        struct call_site site; /* with its target from the start */
    } cases[] = {
        {EM_X86_64, "90 e8fa0f0000", {5, false, true, 0x1000}},
        {EM_X86_64, "ff15fa0f0000", {6, true, true, 0x1000}},
        {EM_X86_64, "4889e8 41ffd3", {3, false, false, 0}},
        {EM_X86_64, "488d05f90f0000 4889ef ff10", {2, true, false, 0x1000}},
        {EM_X86_64, "488d05f90f0000 4889e8 ff10", {2, false, false, 0}},
        {EM_X86_64, "48b800101000007f0000 ffd0", {2, false, false, 0x1000}},
        {EM_X86_64, "e8fa0f0000 90", {0}},
        {EM_X86_64, "ffe0", {0}},
        {EM_AARCH64, "1f2003d5 ff030094", {4, false, true, 0x1000}},
        {EM_AARCH64, "00023fd6", {4, false, false, 0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample sample = sample_open(cases[i].machine, cases[i].hex);
        struct call_site site = code_last_call(sample.decoder, sample.code), expected = cases[i].site;
        ck_assert_msg(site.size == expected.size && site.is_slot == expected.is_slot &&
                          site.is_sure == expected.is_sure &&
                          site.target == (expected.target ? SAMPLE_ADDRESS + expected.target : 0),
                      "%s", cases[i].hex);
        sample_close(&sample);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, side_exit_of_an_endless_loop_shows_the_frame);
    tcase_add_test(tests, jump_by_a_constant_register_is_followed);
    tcase_add_test(tests, return_address_may_pass_through_a_register);
    tcase_add_test(tests, jump_out_of_the_code_is_an_exit);
    tcase_add_test(tests, callee_may_pop_its_arguments);
    tcase_add_test(tests, call_may_never_return);
    tcase_add_test(tests, stack_pointer_that_is_lost_gives_no_exit);
    tcase_add_test(tests, call_is_read_backwards);
}
