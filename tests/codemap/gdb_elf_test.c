#include "tests/capture/sources/samples.h"
#include "tests/support/reported.h"
#include "tests/support/unit.h"

static const char *parsed(const struct sample_elf *elf)
{
    return gdb_elf_parse((const uint8_t *)elf, sizeof *elf, spelling()) ? "refused" : SPELT;
}

START_TEST(relocatable_symbol_counts_from_its_section)
{
    struct sample_elf elf = sample_elf("fib", 0x5000, 0x40);
    elf.symbols[1].st_value = 0x10;
    elf.symbols[1].st_size = 0x30;
    ck_assert_str_eq(parsed(&elf), "5010-5040 fib\n");
}

START_TEST(linked_symbol_is_absolute)
{
    struct sample_elf elf = sample_elf("fib", 0x5000, 0x40);
    elf.header.e_type = ET_DYN;
    elf.symbols[1].st_value = 0x5000;
    ck_assert_str_eq(parsed(&elf), "5000-5040 fib\n");
}

START_TEST(only_functions_inside_placed_code_count)
{
    const struct sample_elf good = sample_elf("fib", 0x5000, 0x40);
    struct sample_elf bad[] = {good, good, good, good, good, good};
    bad[0].symbols[1].st_info = STT_OBJECT;
    bad[1].symbols[1].st_size++;
    bad[2].symbols[1].st_shndx = 9;
    bad[3].symbols[1].st_name = sizeof good.names;
    bad[4].sections[1].sh_addr = 0;
    bad[5].sections[1].sh_flags = SHF_ALLOC;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_str_eq(parsed(&bad[i]), "");
}

START_TEST(names_without_an_end_are_refused)
{
    struct sample_elf elf = sample_elf("fib", 0x5000, 0x40);
    memset(elf.names, 'x', sizeof elf.names);
    ck_assert_str_eq(parsed(&elf), "refused");
}

START_TEST(every_truncation_is_refused)
{
    struct sample_elf elf = sample_elf("fib", 0x5000, 0x40);
    for (size_t size = 0; size < sizeof elf; size++)
        ck_assert_int_eq(gdb_elf_parse((const uint8_t *)&elf, size, spelling()), -ENOEXEC);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, relocatable_symbol_counts_from_its_section);
    tcase_add_test(tests, linked_symbol_is_absolute);
    tcase_add_test(tests, only_functions_inside_placed_code_count);
    tcase_add_test(tests, names_without_an_end_are_refused);
    tcase_add_test(tests, every_truncation_is_refused);
}
