/* The lines of a learned file. */
#include "learned.h"

#include "tests/support/unit.h"

#define START "jitspy-learned 1\nruntime 0123abcd toy\n"
#define WHOLE                                                                                                \
    START "path pointer -15 align 16 header-size -8 2 load 8 load 23 counted 15 7 4 1 scope 1 load 31 "      \
          "string 0\n"                                                                                       \
          "path offset 0 limit 4 load -48 slice 0 8 4 0\n"                                                   \
          "path pointer 0 size 12 0 back -32 load 8 string 24\n"                                             \
          "path code string -40\n"                                                                           \
          "end\n"

/* Returns the first complaint. */
static const char *read_all(struct learned_reader *reader, const char *text)
{
    const char *first = NULL;
    struct text rest = text_of(text), line;
    *reader = (struct learned_reader){0};
    while (text_next_line(&rest, &line)) {
        const char *cause = learned_read_line(reader, line);
        first = first ?: cause;
    }
    return first ?: learned_read_end(reader);
}

START_TEST(what_is_read_is_written_the_same)
{
    struct learned_reader reader;
    struct bytes text = {0};
    ck_assert_ptr_null(read_all(&reader, WHOLE));
    ck_assert_int_eq(reader.state, LEARNED_WHOLE);
    const struct name_path *path = reader.learned.paths;
    ck_assert(path->delta == -15 && path->extent == EXTENT_HEADER_SIZE && path->name.loads[1] == 23);
    ck_assert(path->name.length_at == 7 && path->fork == 1 && path[2].back == -32);
    ck_assert_int_eq(learned_put(&text, &reader.learned), 0);
    ck_assert_str_eq((char *)text.items, WHOLE);
    vec_free(&text);
}

static const struct {
    const char *text, *cause;
} bad[] = {
    {"jitspy-learned 2\nruntime 0123abcd toy\npath code string 0\nend\n", "only version 1"},
    {"path code string 0\nend\n", "no line 'jitspy-learned 1'"},
    {START "path code string 0\n", "cut short"},
    {START "end\n", "no 'path'"},
    {"jitspy-learned 1\npath code string 0\nend\n", "no 'runtime'"},
    {"jitspy-learned 1\nruntime 0123abcx toy\n", "hex digits"},
    {START "path code load 99999999999 string 0\nend\n", "out of range"},
    {START "path code load 0x10 string 0\nend\n", "decimal"},
    {START "path code load 1 load 1 load 1 load 1 load 1 string 0\nend\n", "at most 4 loads"},
    {START "path code counted 0 0 3 0\nend\n", "power of two"},
    {START "path code align 0 string 0\nend\n", "out of range"},
    {START "path code slice 0 0 4 0\nend\n", "needs a load"},
    {START "path code string 0 scope 1 string 0\nend\n", "out of range"},
    {START "path code string\nend\n", "missing"},
    {START "path code string 0 0\nend\n", "too many"},
};

START_TEST(one_bad_line_refuses_all)
{
    struct learned_reader reader;
    const char *cause = read_all(&reader, bad[_i].text);
    ck_assert_msg(cause && strstr(cause, bad[_i].cause), "%s", cause ?: "no complaint");
    ck_assert_int_eq(reader.state, LEARNED_REFUSED);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, what_is_read_is_written_the_same);
    tcase_add_loop_test(tests, one_bad_line_refuses_all, 0, COUNT_OF(bad));
}
