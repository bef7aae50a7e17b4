/* Templates, and the programs that they make. */
#include "cli/learn/calibration.h"

#include "tests/support/unit.h"

#include <stdlib.h>

#define BODY "{{name}} {{constant}} {{constant}}\n"

static struct calibration calibration, other;

static const char *make(struct calibration *out, const char *template, uint64_t seed, unsigned *line)
{
    return calibration_make(out, text_of(template), seed, line ?: &(unsigned){0});
}

START_TEST(every_shipped_template_makes_a_program)
{
    char *languages = template_languages(), *rest = languages;
    for (const char *language; (language = strtok_r(rest, ", ", &rest));) {
        ck_assert_ptr_null(make(&calibration, template_of(language), 1, NULL));
        ck_assert_ptr_null(memmem(calibration.text.items, calibration.text.count, "{{", 2));
        calibration_free(&calibration);
    }
    free(languages);
}

START_TEST(a_seed_fixes_the_program_however_the_template_was_saved)
{
    ck_assert_ptr_null(
        make(&calibration, "{{file a.x}}\n{{each}}\n{ {{main}}} {{1}} " BODY "{{end}}\n", 1, NULL));
    ck_assert_ptr_null(make(
        &other, "\xef\xbb\xbf{{file a.x}} \r\n\t{{ each }}\r{ {{main}}} {{1}} " BODY "{{end}}", 1, NULL));
    ck_assert_str_eq(other.file, "a.x");
    ck_assert_uint_eq(calibration.text.count, other.text.count);
    ck_assert_mem_eq(calibration.text.items, other.text.items, other.text.count);
    calibration_free(&other);
    ck_assert_ptr_null(make(&other, "{{each}}\n" BODY "{{end}}", 2, NULL));
    for (int i = 0; i < CALIBRATION_FUNCTIONS; i++) {
        ck_assert_int_eq(calibration_find(&calibration, calibration.functions[i].name, false), i);
        ck_assert_int_eq(calibration_find(&calibration, other.functions[i].name, false), -1);
    }
    calibration_free(&other);
    calibration_free(&calibration);
}

static const struct {
    const char *template, *cause;
    unsigned line;
} bad[] = {
    {"", "at least twice", 0},
    {"\n{{each}}\n" BODY, "has no {{end}}", 2},
    {"{{each}}\n{{nmae}}\n{{end}}\n", "the fields are", 2},
    {"{{each}}\n{{callee}}\n{{end}}\n", "first form", 2},
    {"{{each}}\n" BODY "{{repeat}}\n{{end}}\n", "a line to repeat", 3},
    {"{{each}}\n" BODY "{{end}}\n{{each}}\n{{or}}\n{{end}}\n", "as many as the first", 4},
    {"{{file ../x}}\n", "no folder", 1},
    {"{{end}}\n", "outside", 1},
};

START_TEST(a_mistake_gets_its_line)
{
    unsigned line;
    const char *cause = make(&calibration, bad[_i].template, 1, &line);
    ck_assert_msg(cause && strstr(cause, bad[_i].cause), "%s", cause ?: "no complaint");
    ck_assert_uint_eq(line, bad[_i].line);
    calibration_free(&calibration);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, every_shipped_template_makes_a_program);
    tcase_add_test(tests, a_seed_fixes_the_program_however_the_template_was_saved);
    tcase_add_loop_test(tests, a_mistake_gets_its_line, 0, COUNT_OF(bad));
}
