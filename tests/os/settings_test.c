#include "os/settings.h"
#include "tests/support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Loads the settings from `entries` alone, and returns what that said on stderr. */
static const char *load(char **entries)
{
    static char said[2048];
    char **saved = environ;
    int ends[2], original = dup(STDERR_FILENO);
    ck_assert_int_eq(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    environ = entries;
    settings_load();
    environ = saved;
    dup2(original, STDERR_FILENO);
    close(ends[1]);
    ck_assert_int_ge(read(ends[0], said, sizeof said - 1), 0);
    return said;
}

#define LOAD(...) load((char *[]){__VA_ARGS__, NULL})

START_TEST(empty_values_leave_the_defaults)
{
    ck_assert_str_eq(LOAD("JITSPY_WATCH=", "JITSPY_DIR=", "JITSPY_NAMES=", "JITSPY_WATCHER=x"), "");
    ck_assert_int_eq(settings.watch, WATCH_AUTO);
    ck_assert(names_allow(settings.names, "gdb"));
    ck_assert_str_eq(settings.dir, "");
}

START_TEST(each_word_sets_its_value)
{
    ck_assert_str_eq(LOAD("JITSPY_OUTPUT=map", "JITSPY_WATCH=poll", "JITSPY_UNWIND=packed",
                          "JITSPY_START=now", "JITSPY_CODE=zeros", "JITSPY_MAX_OUTPUT=3M", "JITSPY_DIR=out",
                          "JITDUMP_USE_ARCH_TIMESTAMP=1"),
                     "");
    ck_assert(settings.output == OUTPUT_MAP && settings.watch == WATCH_POLL &&
              settings.unwind == UNWIND_PACKED);
    ck_assert(settings.start == START_NOW && settings.code == CODE_ZEROS && settings.tsc);
    ck_assert_uint_eq(settings.max_output, 3 << 20);
    ck_assert_int_eq(settings.cwd[0], '/');
}

static const struct {
    char *entry;
    bool hints, gdb, frames;
} name_lists[] = {
    {"JITSPY_NAMES=scan", false, false, false},
    {"JITSPY_NAMES=hints, gdb", true, true, false},
    {"JITSPY_NAMES=-gdb", true, false, true},
    {"JITSPY_NAMES=all,-hints,-frames", false, true, false},
};

START_TEST(names_are_a_list)
{
    ck_assert_str_eq(LOAD(name_lists[_i].entry), "");
    ck_assert(names_allow(settings.names, "hints") == name_lists[_i].hints);
    ck_assert(names_allow(settings.names, "gdb") == name_lists[_i].gdb);
    ck_assert(names_allow(settings.names, "frames") == name_lists[_i].frames);
}

static char *const bad_entries[] = {"JITSPY_WATCH=inotify",
                                    "JITSPY_NAMES=v9",
                                    "JITSPY_MAX_OUTPUT=0",
                                    "JITSPY_MAX_OUTPUT=1T",
                                    "JITSPY_MAX_OUTPUT=-1",
                                    "JITSPY_LOG=loud",
                                    "JITSPY_MAX_OUTPUT=99999999999999G"};

START_TEST(bad_value_gives_one_line_that_quotes_it)
{
    const char *said = LOAD(bad_entries[_i]);
    ck_assert_ptr_nonnull(strstr(said, bad_entries[_i]));
    ck_assert_str_eq(strchr(said, '\n'), "\n");
}

START_TEST(control_characters_do_not_reach_the_terminal)
{
    ck_assert_ptr_nonnull(strstr(LOAD("JITSPY_START=\033[2J\nx"), "=?[2J?x:"));
}

START_TEST(log_off_silences_warnings_whatever_the_order)
{
    ck_assert_str_eq(LOAD("JITSPY_WATCH=x", "JITSPY_LOG=off"), "");
}

START_TEST(mistyped_wish_for_zeros_keeps_the_code_private)
{
    ck_assert_str_ne(LOAD("JITSPY_CODE=zero"), "");
    ck_assert_int_eq(settings.code, CODE_ZEROS);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, empty_values_leave_the_defaults);
    tcase_add_test(tests, each_word_sets_its_value);
    tcase_add_loop_test(tests, names_are_a_list, 0, COUNT_OF(name_lists));
    tcase_add_loop_test(tests, bad_value_gives_one_line_that_quotes_it, 0, COUNT_OF(bad_entries));
    tcase_add_test(tests, control_characters_do_not_reach_the_terminal);
    tcase_add_test(tests, log_off_silences_warnings_whatever_the_order);
    tcase_add_test(tests, mistyped_wish_for_zeros_keeps_the_code_private);
}
