#include "runtimes/v8/code_name.h"
#include "tests/support/unit.h"

static const struct {
    const char *text;
    int script_length;
    enum v8_tier tier;
    const char *function, *file;
    uint32_t line;
} names[] = {
    {"JS:*get size /my app/a.js:3:14", V8_UNKNOWN_LENGTH, V8_TURBOFAN, "get size", "/my app/a.js", 3},
    {"LazyCompile:~parse /a.js:7", 5, V8_IGNITION, "parse", "/a.js", 7},
    {"JS:o+'f file:///a.mjs:1:2", 13, V8_MAGLEV, "f", "/a.mjs", 1},
    {"JS:^GET /users /größe😀.js:9:1", 11, V8_SPARKPLUG, "GET /users", "/größe😀.js", 9},
    {"LazyCompile:~f http://a:80:5", 11, V8_IGNITION, "f", "http://a:80", 5},
    {"Eval:~ :1:1", 0, V8_IGNITION, "", "", 1},
    {"JS:owner node:fs:2:3", 7, V8_NO_TIER, "owner", "node:fs", 2},
};

static void assert_text(struct text text, const char *wanted)
{
    ck_assert_msg(text.size == strlen(wanted) && !memcmp(text.at, wanted, text.size), "%.*s is not %s",
                  (int)text.size, text.at, wanted);
}

START_TEST(name_has_its_fields)
{
    struct v8_name name;
    ck_assert(v8_name_parse(text_of(names[_i].text), names[_i].script_length, &name));
    ck_assert_int_eq(name.tier, names[_i].tier);
    assert_text(name.function, names[_i].function);
    assert_text(name.file, names[_i].file);
    ck_assert_uint_eq(name.line, names[_i].line);
}

START_TEST(other_code_is_no_function)
{
    struct v8_name name;
    ck_assert(!v8_name_parse(text_of("RegExp:a b:1"), V8_UNKNOWN_LENGTH, &name));
    ck_assert(!v8_name_parse(text_of("Builtin:Add"), V8_UNKNOWN_LENGTH, &name));
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, name_has_its_fields, 0, COUNT_OF(names));
    tcase_add_test(tests, other_code_is_no_function);
}
