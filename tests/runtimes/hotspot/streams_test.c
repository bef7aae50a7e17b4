#include "runtimes/hotspot/recorder/streams.h"
#include "tests/support/unit.h"

static struct jvm_lines parse(const uint8_t *table, size_t size, uint32_t code_size)
{
    struct jvm_lines lines = {0};
    jvm_lines_parse((struct cursor){.at = table, .left = size}, code_size, &lines);
    return lines;
}

/* Line 300 from bytecode 0, line 301 from 4, and line 299 from 10. */
START_TEST(line_table_reads_in_both_encodings)
{
    static const uint8_t tables[][9] = {{0xff, 0, 216, 6, 4 << 3 | 1, 0xff, 12, 3, 0},
                                        {0xff, 1, 217, 7, 4 << 3 | 1, 0xff, 13, 4, 0}};
    struct jvm_lines lines = parse(tables[_i], sizeof tables[_i], 20);
    ck_assert_uint_eq(jvm_lines_find(&lines, 3), 300);
    ck_assert_uint_eq(jvm_lines_find(&lines, 4), 301);
    ck_assert_uint_eq(jvm_lines_find(&lines, 19), 299);
    vec_free(&lines);
}

START_TEST(table_that_leaves_its_method_gives_no_lines)
{
    static const uint8_t table[] = {0xff, 0, 20, 30 << 3 | 1, 0};
    struct jvm_lines lines = parse(table, sizeof table, 20);
    ck_assert_uint_eq(lines.count, 0);
    vec_free(&lines);
}

START_TEST(scope_reads_in_both_encodings)
{
    static const uint8_t streams[][4] = {{200, 1, 2, 8}, {201, 2, 3, 9}};
    struct jvm_scope scope;
    ck_assert(jvm_scope_parse((struct cursor){.at = streams[_i], .left = 4}, _i, &scope));
    ck_assert_uint_eq(scope.caller, 264);
    ck_assert_uint_eq(scope.method, 2);
    ck_assert_uint_eq(scope.bytecode, 7);
    ck_assert(!jvm_scope_parse((struct cursor){.at = streams[_i], .left = 3}, _i, &scope));
}

START_TEST(lines_of_random_bytes_stay_inside_the_method)
{
    uint64_t state = 1;
    for (int round = 0; round < 5000; round++) {
        uint8_t table[16];
        for (size_t i = 0; i < sizeof table; i++)
            table[i] = unit_random(&state) % 4 ? unit_random(&state) % 64 : unit_random(&state) | 0xf0;
        struct jvm_lines lines = parse(table, sizeof table, 100);
        vec_each (entry, &lines)
            ck_assert_uint_le(entry->bytecode, 100);
        vec_free(&lines);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, line_table_reads_in_both_encodings, 0, 2);
    tcase_add_test(tests, table_that_leaves_its_method_gives_no_lines);
    tcase_add_loop_test(tests, scope_reads_in_both_encodings, 0, 2);
    tcase_add_test(tests, lines_of_random_bytes_stay_inside_the_method);
}
