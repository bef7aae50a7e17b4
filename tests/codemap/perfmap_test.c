#include "namemap.h"
#include "perfmap.h"
#include "tests/support/unit.h"

static void expect_clean(const char *raw, const char *expected)
{
    struct bytes out = {0};
    ck_assert_int_eq(name_clean(&out, text_of(raw)), 0);
    ck_assert_str_eq((char *)out.items, expected);
    vec_free(&out);
}

START_TEST(names_lose_control_characters_and_keep_any_script)
{
    expect_clean(" a\tb\nc\r", "a b c");
    expect_clean("\x1b[31mred\x7f\xc2\x9b", "?[31mred??");
    expect_clean("größe 計算 🙂", "größe 計算 🙂");
    expect_clean("a\xed\xa0\xbd\xed\xb9\x82 \xed\xa0\xbd", "a🙂 ?\?\?");
    expect_clean("\n", "");
}

START_TEST(names_become_valid_utf8)
{
    expect_clean("caf\xe9", "caf?");
    expect_clean("\xc0\x80", "??");           /* Java's NUL */
    expect_clean("\xed\xa0\xbd", "???");      /* half a surrogate pair */
    expect_clean("\xf4\x90\x80\x80", "????"); /* beyond Unicode */
    expect_clean("a\xe2\x82", "a??");
}

START_TEST(long_name_is_cut_between_characters)
{
    struct bytes raw = {0}, out = {0};
    for (int i = 0; i < 1000; i++)
        bytes_printf(&raw, "計");
    ck_assert_int_eq(name_clean(&out, text_of((char *)raw.items)), 0);
    ck_assert_uint_eq(out.count, NAME_LIMIT / 3 * 3);
    vec_free(&raw);
    vec_free(&out);
}

START_TEST(short_name_is_padded_for_perf_and_reads_back_bare)
{
    struct bytes out = {0};
    struct perfmap_line line;
    ck_assert_int_eq(perfmap_put(&out, (struct perfmap_line){{0x7f00, 0x7f1a}, text_of("f")}), 0);
    ck_assert_uint_eq(out.count, 12);
    ck_assert_mem_eq(out.items, "7f00 1a f  \n", 12);
    ck_assert_ptr_null(perfmap_parse((struct text){(char *)out.items, 11}, &line));
    ck_assert(line.range.start == 0x7f00 && line.range.end == 0x7f1a && line.name.size == 1);
    vec_free(&out);
}

START_TEST(bad_lines_have_a_cause)
{
    const char *lines[] = {
        "", "7f00", "7f00 10", "7f00 0 f", "7g00 10 f", "10000000000000000 1 f", "ffffffffffffffff 2 f"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        ck_assert_msg(perfmap_parse(text_of(lines[i]), &(struct perfmap_line){0}), "%s", lines[i]);
}

START_TEST(half_written_line_stays)
{
    struct text rest = text_of("a\nb"), line;
    ck_assert(text_next_line(&rest, &line) && line.size == 1);
    ck_assert(!text_next_line(&rest, &line) && rest.size == 1);
}

START_TEST(name_map_forgets_covered_names)
{
    struct namemap map = {0};
    struct range range;
    ck_assert_int_eq(namemap_assign(&map, (struct range){0, 100}, text_of("outer")), 0);
    for (int i = 0; i < 50000; i++)
        namemap_assign(&map, (struct range){40, 60}, text_of(i % 2 ? "odd" : "even"));
    ck_assert_uint_lt(map.names.count, 70000);
    ck_assert_str_eq(namemap_within(&map, (struct range){50, 70}, &range), "odd");
    ck_assert_str_eq(namemap_within(&map, (struct range){70, 71}, &range), "outer");
    ck_assert(range.start == 60 && range.end == 100);
    namemap_free(&map);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, names_lose_control_characters_and_keep_any_script);
    tcase_add_test(tests, names_become_valid_utf8);
    tcase_add_test(tests, long_name_is_cut_between_characters);
    tcase_add_test(tests, short_name_is_padded_for_perf_and_reads_back_bare);
    tcase_add_test(tests, bad_lines_have_a_cause);
    tcase_add_test(tests, half_written_line_stays);
    tcase_add_test(tests, name_map_forgets_covered_names);
}
