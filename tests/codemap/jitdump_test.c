#include "ehframe.h"
#include "jitdump.h"
#include "tests/support/unit.h"

#include <elf.h>

static const uint8_t code[] = {0x90, 0x00, 0xc3};

static struct jitdump_record read_only_record(struct bytes *file)
{
    struct jitdump_record record;
    ck_assert_int_eq(jitdump_read_record(file->items, file->count, &record), file->count);
    for (size_t size = 0; size < file->count; size++)
        ck_assert_int_eq(jitdump_read_record(file->items, size, &(struct jitdump_record){0}), 0);
    return record;
}

START_TEST(header_reads_back)
{
    struct bytes file = {0};
    struct jitdump_header header;
    ck_assert_int_eq(jitdump_put_header(&file, &(struct jitdump_header){EM_AARCH64, 7, 99, true, true}), 0);
    ck_assert_int_eq(jitdump_read_header(file.items, file.count - 1, &header), 0);
    ck_assert_int_eq(jitdump_read_header(file.items, file.count, &header), 40);
    ck_assert(header.machine == EM_AARCH64 && header.pid == 7 && header.stamp == 99 && header.tsc);
    ck_assert_int_eq(jitdump_role(&header, 5), JITDUMP_PART);
    header.ours = false;
    ck_assert_int_eq(jitdump_role(&header, 5), JITDUMP_ENTRY);
    vec_free(&file);
}

START_TEST(foreign_files_are_told_from_other_byte_orders)
{
    struct jitdump_header header;
    ck_assert_int_eq(jitdump_read_header((const uint8_t *)"PERFILE2", 8, &header), -EBADMSG);
    ck_assert_int_eq(jitdump_read_header((const uint8_t *)&(uint32_t){0x4454694A}, 4, &header), -ENOTSUP);
}

START_TEST(load_ends_with_its_code)
{
    struct bytes file = {0};
    ck_assert_int_eq(jitdump_put_load(&file, 5, &(struct jitdump_load){1, 2, 8, "fib", {0x1000, code, 3}}),
                     0);
    ck_assert_uint_eq(file.count, 56 + 4 + 3);
    ck_assert_mem_eq(file.items + 56, "fib\0\x90\x00\xc3", 7);
    struct jitdump_record record = read_only_record(&file);
    ck_assert(record.kind == JITDUMP_LOAD && record.stamp == 5 && record.load.index == 8);
    ck_assert(record.load.pid == 1 && record.load.tid == 2 && record.load.code.address == 0x1000);
    ck_assert_str_eq(record.load.name, "fib");
    ck_assert_mem_eq(record.load.code.bytes, code, record.load.code.size);
    vec_free(&file);
}

START_TEST(code_larger_than_its_record_is_malformed)
{
    struct bytes file = {0};
    ck_assert_int_eq(jitdump_put_load(&file, 5, &(struct jitdump_load){.name = "f", .code = {8, NULL, 3}}),
                     0);
    file.items[40] = 4;
    ck_assert_int_eq(jitdump_read_record(file.items, file.count, &(struct jitdump_record){0}), -EBADMSG);
    vec_free(&file);
}

START_TEST(tail_of_zeros_is_not_a_record_yet)
{
    ck_assert_int_eq(jitdump_read_record((uint8_t[64]){0}, 64, &(struct jitdump_record){0}), 0);
}

START_TEST(move_reads_back)
{
    struct bytes file = {0};
    struct jitdump_move move = {1, 2, 3, 0x1000, 0x2000, 16};
    ck_assert_int_eq(jitdump_put_move(&file, 5, &move), 0);
    ck_assert_uint_eq(file.count, 64);
    struct jitdump_record record = read_only_record(&file);
    ck_assert_mem_eq(&record.move, &move, sizeof move);
    vec_free(&file);
}

START_TEST(lines_read_back)
{
    struct bytes file = {0};
    const struct jitdump_line lines[] = {{0x1000, 3, "a.js"}, {0x1008, 4, "longer.js"}};
    ck_assert_int_eq(jitdump_put_debug(&file, 5, 0x1000, lines, 2), 0);
    struct jitdump_debug debug = read_only_record(&file).debug;
    struct jitdump_line line;
    for (size_t i = 0; i < 2; i++) {
        ck_assert(jitdump_next_line(&debug, &line));
        ck_assert(line.address == lines[i].address && line.line == lines[i].line);
        ck_assert_str_eq(line.file, lines[i].file);
    }
    ck_assert(!jitdump_next_line(&debug, &line));
    vec_free(&file);
}

/* The code's 13 bytes take 16, and .eh_frame takes 48. */
START_TEST(unwind_tables_point_at_the_code_before_them)
{
    struct bytes tables = {0}, file = {0};
    ck_assert_int_eq(
        ehframe_put(&tables, EM_X86_64, 13, (struct frame_rules){(uint8_t[]){0x41, 0x0e, 16}, 3}, 0), 20);
    const int32_t fde[] = {16, 28, -(16 + 32), 13, 0x100e4100, 0}, header[] = {0x3b031b01, -52, 1, -64, -24};
    ck_assert_uint_eq(tables.count, 24 + sizeof fde + sizeof header);
    ck_assert_mem_eq(tables.items + 24, fde, sizeof fde);
    ck_assert_mem_eq(tables.items + 48, header, sizeof header);

    ck_assert_int_eq(jitdump_put_unwind(&file, 5, &(struct jitdump_unwind){tables.items, 68, 20, 68}), 0);
    struct jitdump_unwind unwind = read_only_record(&file).unwind;
    ck_assert(unwind.size == 68 && unwind.header_size == 20 && unwind.mapped_size == 68);
    ck_assert_mem_eq(unwind.tables, tables.items, 68);
    ck_assert_int_eq(ehframe_put(&tables, EM_RISCV, 13, (struct frame_rules){0}, 0), -ENOTSUP);
    vec_free(&tables);
    vec_free(&file);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, header_reads_back);
    tcase_add_test(tests, foreign_files_are_told_from_other_byte_orders);
    tcase_add_test(tests, load_ends_with_its_code);
    tcase_add_test(tests, code_larger_than_its_record_is_malformed);
    tcase_add_test(tests, tail_of_zeros_is_not_a_record_yet);
    tcase_add_test(tests, move_reads_back);
    tcase_add_test(tests, lines_read_back);
    tcase_add_test(tests, unwind_tables_point_at_the_code_before_them);
}
