/* Functions from real ELF files: this program and the vDSO. */
#include "cli/symbols/elf.h"
#include "tests/support/unit.h"

#include <fcntl.h>

static const struct routine *find(const struct routines *routines, const char *name)
{
    vec_each (routine, routines)
        if (strstr(routine->name, name))
            return routine;
    return NULL;
}

START_TEST(program_has_disjoint_functions_with_their_code)
{
    struct routines routines = {0};
    struct elf_file *file = elf_file_open(open("/proc/self/exe", O_RDONLY), "/proc/self/exe", &routines);
    const struct routine *own = find(&routines, "elf_file_close");
    ck_assert_ptr_nonnull(own);
    ck_assert_mem_eq(own->code.bytes, (const void *)elf_file_close, own->code.size);
    ck_assert_ptr_nonnull(find(&routines, "dwfl_begin@plt"));
    size_t overlaps = 0;
    for (size_t i = 1; i < routines.count; i++)
        overlaps += routines.items[i - 1].offset + routines.items[i - 1].code.size > routines.items[i].offset;
    ck_assert_uint_eq(overlaps, 0);
    routines_free(&routines);
    elf_file_close(file);
}
END_TEST

START_TEST(vdso_has_its_clock)
{
    struct routines routines = {0};
    struct elf_file *file = elf_file_open(vdso_open(), "[vdso]", &routines);
    ck_assert_ptr_nonnull(find(&routines, "clock_gettime"));
    routines_free(&routines);
    elf_file_close(file);
}
END_TEST

START_TEST(other_file_has_none)
{
    struct routines routines = {0};
    ck_assert_ptr_null(elf_file_open(open("/dev/zero", O_RDONLY), "/dev/zero", &routines));
    ck_assert_uint_eq(routines.count, 0);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, program_has_disjoint_functions_with_their_code);
    tcase_add_test(tests, vdso_has_its_clock);
    tcase_add_test(tests, other_file_has_none);
}
