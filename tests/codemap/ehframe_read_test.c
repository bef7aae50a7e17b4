#include "dwarf_constants.h"
#include "tests/capture/sources/samples.h"
#include "tests/support/reported.h"
#include "tests/support/unit.h"

enum { ADDRESS = 0x100000, ENCODING_AT = 16, DATA_FACTOR_AT = 13 };

static struct sample_frames frames;
static size_t readable;

static size_t read_frames(uint64_t address, void *out, size_t size)
{
    uint64_t offset = address - ADDRESS;
    size = offset < readable ? MIN(size, readable - offset) : 0;
    if (size)
        memcpy(out, (uint8_t *)&frames + offset, size);
    return size;
}

static const char *parsed(unsigned machine)
{
    return eh_frame_parse((struct eh_frame_reader){read_frames, machine}, ADDRESS, spelling()) ? "refused"
                                                                                               : SPELT;
}

static void reset(void)
{
    frames = sample_frames(0x5000, 0x40);
    readable = sizeof frames;
}

START_TEST(function_has_its_range_and_its_cfi_without_padding)
{
    ck_assert_str_eq(parsed(EM_X86_64), "5000-5040 - 41 0e 10\n");
}

START_TEST(relative_address_counts_from_its_own_place)
{
    frames.common[ENCODING_AT] = DW_EH_PE_pcrel | DW_EH_PE_sdata8;
    frames.start = -0x1000 - offsetof(struct sample_frames, start);
    ck_assert_str_eq(parsed(EM_X86_64), "ff000-ff040 - 41 0e 10\n");
}

START_TEST(cfi_that_assumes_something_else_is_left_out)
{
    ck_assert_str_eq(parsed(EM_AARCH64), "5000-5040 -\n");
    frames.common[DATA_FACTOR_AT] = 0x7c;
    ck_assert_str_eq(parsed(EM_X86_64), "5000-5040 -\n");
    reset();
    frames.cfi[3] = DW_CFA_def_cfa_expression;
    ck_assert_str_eq(parsed(EM_X86_64), "5000-5040 -\n");
}

START_TEST(indirect_addresses_and_lost_common_entries_are_refused)
{
    frames.common[ENCODING_AT] = DW_EH_PE_indirect | DW_EH_PE_pcrel | DW_EH_PE_sdata4;
    ck_assert_str_eq(parsed(EM_X86_64), "refused");
    reset();
    frames.back = 4000;
    ck_assert_str_eq(parsed(EM_X86_64), "refused");
}

START_TEST(entry_cut_off_by_unreadable_memory_gives_nothing)
{
    for (readable = 0; readable < offsetof(struct sample_frames, end); readable++)
        ck_assert_str_eq(parsed(EM_X86_64), "");
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, reset, NULL);
    tcase_add_test(tests, function_has_its_range_and_its_cfi_without_padding);
    tcase_add_test(tests, relative_address_counts_from_its_own_place);
    tcase_add_test(tests, cfi_that_assumes_something_else_is_left_out);
    tcase_add_test(tests, indirect_addresses_and_lost_common_entries_are_refused);
    tcase_add_test(tests, entry_cut_off_by_unreadable_memory_gives_nothing);
}
