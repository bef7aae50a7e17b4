#include "hints.h"
#include "namemap.h"
#include "tests/support/unit.h"

static struct hints *hints;
static struct hint_reader reader;
static struct bytes refusals;
static struct namemap addresses;

static int take(void *context, const struct hint *hint)
{
    (void)context;
    return hint->kind == HINT_ADDRESS ? namemap_assign(&addresses, hint->range, text_of(hint->name))
                                      : hints_add(hints, hint);
}

static void refuse(void *context, uint64_t line, const char *cause)
{
    (void)context;
    bytes_printf(&refusals, "%lu: %s\n", (unsigned long)line, cause);
}

static void begin(void)
{
    hints = hints_open();
    reader = (struct hint_reader){.take = take, .refuse = refuse};
    bytes_printf(&refusals, "%s", "");
}

static void end(void)
{
    hints_close(hints);
    hint_reader_reset(&reader);
    vec_free(&refusals);
    namemap_free(&addresses);
}

static void feed(const char *text)
{
    ck_assert_int_eq(hint_reader_feed(&reader, text, strlen(text)), 0);
}

static struct hint_match match(uint64_t fingerprint, const char *bytes)
{
    return hints_match(hints, fingerprint, (struct code){0, (const uint8_t *)bytes, strlen(bytes)});
}

static void expect_the_three_hints(void)
{
    struct range range;
    ck_assert_int_eq(hint_reader_finish(&reader), 0);
    ck_assert_str_eq((char *)refusals.items, "");
    ck_assert_pstr_eq(namemap_within(&addresses, ALL_ADDRESSES, &range), "operator == (a, b)");
    ck_assert(range.start == 0x7f3a12c04000 && range.end == 0x7f3a12c041a0);
    ck_assert_pstr_eq(match(0x3fa9c1d2e0, "").name, "größe = 計算 🙂");
    ck_assert_pstr_eq(match(1, "\x55\x48\x11\x0b\x77").name, "Array#each");
}

static const char *const spellings[] = {
    "7f3a12c04000 1a0 operator == (a, b)\njit_3fa9c1d2e0 = größe = 計算 🙂\n55 48 ?? 0b = Array#each\n",
    "7f3a12c04000 1a0 operator == (a, b)\r\njit_3fa9c1d2e0 = größe = 計算 🙂\r\n55 48 ?? 0b = "
    "Array#each",
    "7f3a12c04000 1a0 operator == (a, b)\rjit_3fa9c1d2e0 = größe = 計算 🙂\r55 48 ?? 0b = Array#each\r",
    "\xef\xbb\xbf# a comment\n\n \t\n\t0x00007F3A12C04000\t0X1A0\toperator == (a, b) \n"
    "  JIT_3FA9C1D2E0=größe = 計算 🙂\n\xef\xbb\xbf"
    "0x55\t0x48\xc2\xa0? 0x0B=Array#each\t\n\n",
    "7f3a12c04000 1a0 = operator\xc2\xa0== (a, b)\njit_3fa9c1d2e0 [loop \"a=b\"] #2 = größe = 計算 🙂\n"
    "jit_0000000001 =\n55 48 ?? 0b = Array#each\n",
};

START_TEST(any_spelling_reads_like_a_clean_file)
{
    feed(spellings[_i]);
    expect_the_three_hints();
}

START_TEST(pieces_may_end_anywhere)
{
    for (const char *at = spellings[_i]; *at; at++)
        ck_assert_int_eq(hint_reader_feed(&reader, at, 1), 0);
    expect_the_three_hints();
}

START_TEST(utf16_reads_in_either_order_with_or_without_its_mark)
{
    static const uint16_t text[] = u"\ufeff7f3a12c04000 1a0 operator == (a, b)\r\n"
                                   u"jit_3fa9c1d2e0 = größe = 計算 🙂\r\n55 48 ?? 0b = Array#each";
    for (const uint16_t *unit = text + _i / 2; *unit; unit++)
        for (int half = 0; half < 2; half++)
            ck_assert_int_eq(hint_reader_feed(&reader, &(uint8_t){*unit >> 8 * (half ^ _i % 2)}, 1), 0);
    expect_the_three_hints();
}

START_TEST(bad_lines_are_named_and_the_others_apply)
{
    feed("hello\r\n1000 zz f\r\n1000 10\r\njit_123 = f\r\njit_0123456789\r\n55 4 = f\r\n?? ?? = f\r\n"
         "7f0000001000 7f0000001100 f\r\n2000 10 good\r\n");
    ck_assert_str_eq((char *)refusals.items,
                     "1: not a hint: write 'ADDRESS SIZE name', 'jit_FINGERPRINT = name' or 'BYTES = name'\n"
                     "2: the address is not followed by a size in hex\n"
                     "3: the name is missing\n"
                     "4: a fingerprint is jit_ and 10 hex digits\n"
                     "5: the fingerprint is not followed by '= name'\n"
                     "6: each byte of a pattern is two hex digits or ??, with spaces between them\n"
                     "7: the pattern has no fixed byte\n"
                     "8: the size is over 64 MiB; the second number is a size, not an end\n");
    ck_assert_pstr_eq(namemap_within(&addresses, (struct range){0x2000, 0x2001}, &(struct range){0}), "good");
}

START_TEST(endless_line_is_refused_in_bounded_memory)
{
    for (int i = 0; i < 1000; i++)
        ck_assert_int_eq(hint_reader_feed(&reader, memset((char[1000]){0}, 'a', 1000), 1000), 0);
    ck_assert_uint_le(reader.line.count, HINT_LINE_LIMIT);
    feed("\n2000 10 good\n");
    ck_assert_str_eq((char *)refusals.items, "1: the line is longer than 64 KiB\n");
    ck_assert_pstr_eq(namemap_within(&addresses, (struct range){0x2000, 0x2001}, &(struct range){0}), "good");
}

START_TEST(layouts_beyond_the_limit_are_refused)
{
    for (unsigned layout = 0; layout <= HINT_LAYOUT_LIMIT; layout++) {
        for (int bit = 0; bit < 13; bit++)
            feed(layout >> bit & 1 ? "?? " : "90 ");
        feed("c3 = f\n");
    }
    ck_assert_str_eq((char *)refusals.items, "4097: the patterns have more than 4096 layouts of ??\n");
}

START_TEST(two_names_for_a_shape_are_uncertain)
{
    feed("jit_0000000001 = a\njit_0000000001 = a\njit_0000000002 = a\njit_0000000002 = b\n");
    ck_assert(!match(1, "").uncertain);
    ck_assert(match(2, "").uncertain);
    ck_assert_str_eq(match(2, "").name, "b");
}

START_TEST(line_that_grows_is_no_second_name)
{
    feed("jit_0000000001 = mand");
    ck_assert_int_eq(hint_reader_finish(&reader), 0);
    ck_assert_str_eq(match(1, "").name, "mand");
    feed("elbrot\n");
    ck_assert_str_eq(match(1, "").name, "mandelbrot");
    ck_assert(!match(1, "").uncertain);
}

START_TEST(fingerprint_goes_before_the_most_fixed_pattern)
{
    feed("55 48 89 = long\n55 = short\n55 ?? 01 = left\n?? 02 01 = right\njit_0000000001 = exact\n");
    ck_assert_str_eq(match(1, "\x55\x48\x89").name, "exact");
    ck_assert_str_eq(match(2, "\x55\x48\x89").name, "long");
    ck_assert_str_eq(match(2, "\x55\x48").name, "short");
    ck_assert(match(2, "\x55\x02\x01").uncertain);
    ck_assert_ptr_null(match(2, "\x56").name);
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_loop_test(tests, any_spelling_reads_like_a_clean_file, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, pieces_may_end_anywhere, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, utf16_reads_in_either_order_with_or_without_its_mark, 0, 4);
    tcase_add_test(tests, bad_lines_are_named_and_the_others_apply);
    tcase_add_test(tests, endless_line_is_refused_in_bounded_memory);
    tcase_add_test(tests, layouts_beyond_the_limit_are_refused);
    tcase_add_test(tests, two_names_for_a_shape_are_uncertain);
    tcase_add_test(tests, line_that_grows_is_no_second_name);
    tcase_add_test(tests, fingerprint_goes_before_the_most_fixed_pattern);
}
