/* V8's log, from its lines to the decoder's records. */
#include "runtimes/deno/log_line.h"
#include "runtimes/deno/notes.h"
#include "runtimes/deno/recorder/translator.h"
#include "runtimes/v8/recorder/places.h"
#include "tests/support/unit.h"

enum { BYTECODE_OFFSET = 0x3f };

static const char *const lines[] = {
    "code-creation,BytecodeHandler,0,1,0x9000,24,Add.Wide",
    "code-creation,JS,10,2,0x1040,42,outer file:///a.js:1:1,0x500,~",
    "script-lines,7,10,10",
    "script-lines,7,10",
    "code-source-info,0x1040,7,0,19,C-1O0C4O10,,",
    "code-creation,JS,10,3,0x2040,6,inner file:///a.js:3:1,0x600,",
    "code-source-info,0x2040,7,20,29,C0O20,,",
    "code-creation,JS,11,3,0x7000,64,built_in ext:b.js:1:1,0x800,^",
    "code-source-info,0x7000,8,0,9,,,",
    "sfi-move,0x600,0x700",
    "code-move,0x2040,0x3040",
    "code-creation,JS,13,4,0x8000,400,outer file:///a.js:1:1,0x500,*'",
    "code-source-info,0x8000,7,0,19,C11O9C90O25I0C120O-1,F0O12F1O13,S0x700S0x800",
};

static struct log_translator translator;
static struct v8_catalog catalog;

static void take(struct text line)
{
    struct bytes note = {0};
    struct deno_note head = {1, .bytecode_offset = BYTECODE_OFFSET};
    vec_append(&note, &head, sizeof head);
    vec_append(&note, line.at, line.size);
    log_translator_take(&translator, &catalog, (struct code){0, note.items, note.count});
    vec_free(&note);
}

static void finish(void)
{
    log_translator_free(&translator);
    v8_catalog_free(&catalog);
}

START_TEST(inlined_function_is_followed_through_moves)
{
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        take(text_of(lines[i]));
    struct v8_builtin *handler = rangemap_at(&catalog.builtins, 0x9000)->pointer;
    ck_assert_str_eq(handler->name, "Builtins_AddWideHandler");
    struct v8_record *code = rangemap_at(&catalog.records, 0x8000)->pointer;
    ck_assert_ptr_eq(code->owner, v8_catalog_bytecode(&catalog, 0x1040 - BYTECODE_OFFSET));
    ck_assert_uint_eq(v8_line_in_bytecode(code->owner, 3), 1);
    ck_assert_uint_eq(v8_line_in_bytecode(code->owner, 4), 2);
    ck_assert_uint_eq(v8_line_in_script(code->owner, v8_position_in_code(code, 20).in_script), 1);
    struct v8_position inlined = v8_position_in_code(code, 100);
    ck_assert_int_eq(inlined.inlining_id, 0);
    ck_assert_ptr_eq(code->calls.items[0].callee, v8_catalog_bytecode(&catalog, 0x3040 - BYTECODE_OFFSET));
    ck_assert_uint_eq(v8_line_in_script(code->calls.items[0].callee, inlined.in_script), 3);
    ck_assert_mem_eq(code->calls.items[1].callee->name.at, "JS:^built_in", 12);
    ck_assert_int_eq(v8_position_in_code(code, 130).in_script, -1);
    finish();
}
END_TEST

START_TEST(names_lose_their_escapes)
{
    struct logged_code code;
    ck_assert(log_parse_code(text_of("RegExp,7,1,0x10,8,a{1\\x2C2}\\\\d\\u8a08\\xc3\\xa9"), &code));
    ck_assert_str_eq(code.name, "RegExp:a{1,2}\\d計é");
    ck_assert(log_parse_code(text_of("JS,3,1,0x10,8,fib-0-liftoff,0x77,"), &code));
    ck_assert_int_eq(code.kind, LOGGED_MACHINE_CODE);
}
END_TEST

START_TEST(damaged_lines_leave_sound_records)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < 20000; i++) {
        char line[128];
        size_t size = stpcpy(line, lines[i % COUNT_OF(lines)]) - line;
        if (unit_random(&seed) % 2)
            line[unit_random(&seed) % size] = ",\\x0-9FSOIC"[unit_random(&seed) % 11];
        take((struct text){line, unit_random(&seed) % 4 ? size : unit_random(&seed) % size});
    }
    ck_assert_uint_gt(catalog.records.count, 0);
    rangemap_each (entry, &catalog.records, ALL_ADDRESSES)
        ck_assert_uint_gt(((struct v8_record *)entry->pointer)->references, 0);
    finish();
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, inlined_function_is_followed_through_moves);
    tcase_add_test(tests, names_lose_their_escapes);
    tcase_add_test(tests, damaged_lines_leave_sound_records);
}
