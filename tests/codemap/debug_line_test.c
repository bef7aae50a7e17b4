#include "codemap/debug_line.h"

#include "tests/support/reported.h"
#include "tests/support/unit.h"

/* Instructions of 1 byte, a line base of -5 and a range of 14, and 12 standard opcodes. */
#define PARAMETERS                                                                                           \
    "\x01\x01\x01\xfb\x0e\x0d"                                                                               \
    "\x00\x01\x01\x01\x01\x00\x00\x00\x01\x00\x00\x01"
#define SET_ADDRESS(low, high) "\x00\x09\x02" low high "\0\0\0\0\0\0"
#define END_SEQUENCE "\x00\x01\x01"

static const char strings[] = "unused\0/src";

/* Both have the files 1, /src/a.jl, and 2, /b.jl. */
static const char header_4[] = PARAMETERS "/src\0\0"
                                          "a.jl\0\x01\0\0"
                                          "/b.jl\0\x01\0\0";
static const char header_5[] = PARAMETERS "\x01\x01\x1f\x01\x07\0\0\0"
                                          "\x02\x01\x08\x02\x0f\x03"
                                          "main.jl\0\0"
                                          "a.jl\0\0"
                                          "/b.jl\0";

/* The higher function comes first. */
static const char program[] = SET_ADDRESS(
    "\x40", "\x50") "\x03\xe3\x00\x01" /* line 100 */
                    "\x02\x10" END_SEQUENCE SET_ADDRESS(
                        "\x00", "\x50") "\x03\x09\x01"                   /* line 10 */
                                        "\x05\x03\x4b"                   /* a column; 4 bytes on, line 11 */
                                        "\x04\x02\x03\x78\x4a"           /* 4 bytes on, line 3 of file 2, */
                                        "\x13"                           /* which line 4 replaces */
                                        "\x03\x7c\x4a"                   /* line 0 */
                                        "\x04\x01\x03\x0c\x08\x01"       /* 17 bytes on, line 12 of file 1 */
                                        "\x09\x23\x00\x13" END_SEQUENCE; /* a row at the end */

static void put_unit(struct bytes *out, uint16_t version)
{
    const char *header = version == 5 ? header_5 : header_4;
    uint32_t header_size = version == 5 ? sizeof header_5 : sizeof header_4, sizes = version == 5 ? 2 : 0;
    uint32_t size = sizeof version + sizes + sizeof header_size + header_size + sizeof program - 1;
    vec_append(out, &size, sizeof size);
    vec_append(out, &version, sizeof version);
    vec_append(out, "\x08", sizes);
    vec_append(out, &header_size, sizeof header_size);
    vec_append(out, header, header_size);
    vec_append(out, program, sizeof program - 1);
}

/* The copy has the exact size, for the sanitizer. */
static const char *described(struct bytes section)
{
    uint8_t *copy = mem_copy(section.items, section.count);
    struct debug_lines table = {0};
    debug_lines_read(&table, (struct cursor){.at = copy, .left = section.count},
                     (struct cursor){.at = (const uint8_t *)strings, .left = sizeof strings});
    struct symbol_sink sink = spelling();
    for (uint64_t start = 0x5000; start < 0x50c0; start += 0x40) {
        struct reported_symbol symbol = {.range = {start, start + 0x40}};
        debug_lines_describe(&table, &symbol);
        for (size_t i = 0; i < symbol.line_count; i++)
            ck_assert(symbol.lines[i].offset < 0x40 && symbol.lines[i].file < symbol.files_size &&
                      (!i || symbol.lines[i].offset >= symbol.lines[i - 1].offset));
        sink.take(sink.context, &symbol);
    }
    debug_lines_free(&table);
    mem_free(copy);
    return SPELT;
}

#define ALL_LINES                                                                                            \
    "5000-5040 - +0=/src/a.jl:10 +4=/src/a.jl:11 +8=/b.jl:4 +29=/src/a.jl:12\n"                              \
    "5040-5080 - +0=/src/a.jl:100\n5080-50c0 -\n"
#define NO_LINES "5000-5040 -\n5040-5080 -\n5080-50c0 -\n"

START_TEST(each_function_gets_its_own_rows)
{
    struct bytes section = {0};
    put_unit(&section, _i);
    ck_assert_str_eq(described(section), ALL_LINES);
    vec_free(&section);
}

START_TEST(unit_of_an_unknown_version_is_skipped)
{
    struct bytes section = {0};
    put_unit(&section, 6);
    ck_assert_str_eq(described(section), NO_LINES);
    put_unit(&section, 4);
    ck_assert_str_eq(described(section), ALL_LINES);
    vec_free(&section);
}

START_TEST(truncated_unit_gives_no_rows)
{
    struct bytes section = {0};
    put_unit(&section, _i);
    while (--section.count)
        ck_assert_str_eq(described(section), NO_LINES);
    vec_free(&section);
}

START_TEST(any_damaged_byte_leaves_the_rows_in_their_functions)
{
    struct bytes section = {0};
    put_unit(&section, _i);
    vec_each (byte, &section) {
        static const uint8_t values[] = {0, 1, 2, 0x7f, 0x80, 0xff};
        uint8_t before = *byte;
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            *byte = values[i];
            described(section);
        }
        *byte = before;
    }
    vec_free(&section);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_function_gets_its_own_rows, 4, 6);
    tcase_add_test(tests, unit_of_an_unknown_version_is_skipped);
    tcase_add_loop_test(tests, truncated_unit_gives_no_rows, 4, 6);
    tcase_add_loop_test(tests, any_damaged_byte_leaves_the_rows_in_their_functions, 4, 6);
}
