#include "tests/support/reported.h"
#include "tests/support/unit.h"

static struct bytes entry;

static void put(const void *bytes, size_t size)
{
    ck_assert_int_eq(vec_append(&entry, bytes, size), 0);
}

/* The padding is whatever malloc left there. */
static void put_record(const uint32_t *words, size_t count, const char *name, size_t padding)
{
    uint16_t size = strlen(name) + 1;
    put(words, count * sizeof *words);
    put(&size, sizeof size);
    put(name, size);
    put("garbage", padding);
}

static void build(uint32_t last_end)
{
    entry.count = 0;
    put((uint32_t[]){1, 0x7fff}, 8);
    put(&(uint64_t){0x9000}, 8);
    put_record((uint32_t[]){4, 0x100}, 2, "work", 6);
    put_record((uint32_t[]){0, 0, 0}, 3, "work::empty", 2);
    put_record((uint32_t[]){8, 0x10, 1}, 3, "work:fib/1-CodeInfoPrologue", 2);
    put_record((uint32_t[]){8, 3}, 2, "work.erl", 2);
    put_record((uint32_t[]){0x10, 0x80, 4}, 3, "work:fib/1", 2);
    put_record((uint32_t[]){0x18, 4}, 2, "work.erl", 2);
    put_record((uint32_t[]){0x20, 9}, 2, "work.hrl", 2);
    put_record((uint32_t[]){0x30, 10}, 2, "work.hrl", 2);
    put_record((uint32_t[]){0x90, 5}, 2, "outside.erl", 2);
    put_record((uint32_t[]){0x80, last_end, 0}, 3, "work:main/0", 2);
}

START_TEST(module_gives_functions_with_their_prologues_and_lines)
{
    build(0x100);
    ck_assert_int_eq(runtimes_parse_gdb_entry(entry.items, entry.count, spelling()), 0);
    ck_assert_str_eq(SPELT,
                     "9008-9080 work:fib/1 +0=work.erl:3 +16=work.erl:4 +24=work.hrl:9 +40=work.hrl:10\n"
                     "9080-9100 work:main/0\n");
}

START_TEST(one_function_outside_its_module_refuses_all)
{
    build(0x101);
    ck_assert_int_eq(runtimes_parse_gdb_entry(entry.items, entry.count, spelling()), -ENOEXEC);
    ck_assert_str_eq(SPELT, "");
}

START_TEST(any_other_size_is_refused)
{
    build(0x100);
    size_t right = entry.count;
    put("more", 4);
    for (size_t size = 0; size <= entry.count; size++) {
        ck_assert_int_eq(runtimes_parse_gdb_entry(entry.items, size, spelling()),
                         size == right ? 0 : -ENOEXEC);
        ck_assert(size == right || !SPELT[0]);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, module_gives_functions_with_their_prologues_and_lines);
    tcase_add_test(tests, one_function_outside_its_module_refuses_all);
    tcase_add_test(tests, any_other_size_is_refused);
}
