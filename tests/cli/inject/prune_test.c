#include "cli/inject/prune.h"
#include "tests/support/unit.h"

#include <elf.h>
#include <stdio.h>

static struct bytes file;

static void start_dump(void)
{
    vec_free(&file);
    ck_assert_int_eq(jitdump_put_header(&file, &(struct jitdump_header){.machine = EM_X86_64, .pid = 1}), 0);
}

static void put_load(uint64_t stamp, uint64_t index, uint64_t address, const char *name)
{
    struct jitdump_load load = {1, 1, index, name, {address, NULL, 16}};
    ck_assert_int_eq(jitdump_put_load(&file, stamp, &load), 0);
}

/* Checks the pruned dump: a load as its name, a move as '>', unwind tables as '^'. */
static void expect(struct sampled_address *seen, size_t count, const char *expected)
{
    struct pruned_dump dump;
    struct bytes out = {0}, kinds = {0};
    ck_assert_int_eq(pruned_dump_parse(&dump, file.items, file.count), 0);
    pruned_dump_choose(&dump, &(struct sampled_addresses){seen, count, count});
    pruned_dump_write(&dump, 77, &out);
    struct jitdump_record record;
    ck_assert_int_eq(bytes_printf(&kinds, "%s", ""), 0);
    for (size_t at = JITDUMP_HEADER_SIZE, size; at < out.count; at += size) {
        size = jitdump_read_record(out.items + at, out.count - at, &record);
        bool is_load = record.kind == JITDUMP_LOAD;
        ck_assert(!is_load || record.load.pid == 77);
        bytes_printf(&kinds, "%s", is_load ? record.load.name : record.kind == JITDUMP_MOVE ? ">" : "^");
    }
    ck_assert_str_eq((char *)kinds.items, expected);
    vec_free(&kinds);
    vec_free(&out);
    pruned_dump_free(&dump);
}

START_TEST(reused_address_keeps_only_the_sampled_occupants)
{
    start_dump();
    put_load(30, 3, 0x1000, "c");
    put_load(10, 1, 0x1000, "a");
    put_load(20, 2, 0x1000, "b");
    put_load(20, 4, 0x1000, "d");
    expect((struct sampled_address[]){{5, 0x1004}}, 1, "");
    expect((struct sampled_address[]){{15, 0x1004}, {35, 0x1004}}, 2, "ca");
    expect((struct sampled_address[]){{20, 0x1004}}, 1, "d");
}

START_TEST(return_address_keeps_the_function_that_ends_there)
{
    start_dump();
    put_load(1, 1, 0x1000, "a");
    put_load(1, 2, 0x2000, "b");
    expect((struct sampled_address[]){{2, 0x1010}, {2, 0x2011}}, 2, "a");
}

START_TEST(move_keeps_its_load_and_tables)
{
    static const uint8_t tables[24];
    start_dump();
    for (uint64_t index = 1; index <= 2; index++) {
        ck_assert_int_eq(jitdump_put_unwind(&file, 1, &(struct jitdump_unwind){tables, 24, 12, 24}), 0);
        put_load(1, index, index << 12, index == 1 ? "a" : "b");
        struct jitdump_move move = {1, 1, index, index << 12, index << 20, 16};
        ck_assert_int_eq(jitdump_put_move(&file, 1, &move), 0);
    }
    expect((struct sampled_address[]){{2, (2 << 20) + 4}}, 1, "^b>");
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, reused_address_keeps_only_the_sampled_occupants);
    tcase_add_test(tests, return_address_keeps_the_function_that_ends_there);
    tcase_add_test(tests, move_keeps_its_load_and_tables);
}
