#include "runtimes/sbcl/recorder/calls.h"
#include "tests/support/unit.h"

#include <elf.h>
#include <string.h>

#ifdef __x86_64__
START_TEST(each_instruction_has_its_phase)
{
    static const struct {
        const char *bytes;
        enum call_phase phase;
    } instructions[] = {
        {"\x8f\x45\x08", PHASE_ENTERING}, /* pop [rbp + 8] */
        {"\x48\x89\x2c\x24", PHASE_BODY}, /* mov [rsp], rbp */
        {"\x48\x8b\xec", PHASE_BODY},     /* mov rbp, rsp */
        {"\xf6\xc3\x0f", PHASE_CALLING},  /* test bl, 15 */
        {"\x74\x04", PHASE_CALLING},      /* je */
        {"\xff\xd3", PHASE_CALLING},      /* call rbx */
        {"\xeb\x03", PHASE_BODY},         /* jmp */
        {"\xff\x50\xfd", PHASE_CALLING},  /* call [rax - 3] */
        {"\x48\x0f\x42\xe3", PHASE_BODY}, /* cmovb rsp, rbx */
        {"\xff\x53\x08", PHASE_BODY},     /* call [rbx + 8], an assembly routine */
        {"\xc9", PHASE_BODY},             /* leave */
        {"\xf8", PHASE_LEAVING},          /* clc */
        {"\xc3", PHASE_LEAVING},          /* ret */
    };
    uint8_t bytes[64];
    struct code text = {0x1000, bytes, 0};
    for (size_t i = 0; i < COUNT_OF(instructions); text.size += strlen(instructions[i++].bytes))
        memcpy(bytes + text.size, instructions[i].bytes, strlen(instructions[i].bytes));
    struct decoder *decoder = decoder_open(EM_X86_64);
    uint64_t address = text.address;
    for (size_t i = 0; i < COUNT_OF(instructions); address += strlen(instructions[i++].bytes))
        ck_assert_msg(call_phase_at(decoder, text, address) == instructions[i].phase, "instruction %zu", i);
    decoder_close(decoder);
}
#endif

START_TEST(return_address_follows_a_call)
{
    ck_assert(ends_with_call((const uint8_t *)"\x90\x90\xe8\x01\x02\x03\x04"));
    ck_assert(ends_with_call((const uint8_t *)"\x90\x90\x90\x90\x90\xff\xd0"));
    ck_assert(!ends_with_call((const uint8_t *)"\x90\x90\x90\x90\x90\xff\xe0"));
}

void unit_tests(TCase *tests)
{
#ifdef __x86_64__
    tcase_add_test(tests, each_instruction_has_its_phase);
#endif
    tcase_add_test(tests, return_address_follows_a_call);
}
