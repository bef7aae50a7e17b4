/* Stacks are written innermost first, a letter for each frame. Native ones: L the interpreter's loop, R the
 * rest of the runtime, J generated code, C libc, X another library. Source frames are digits. Plumbing is in
 * lower case. */
#include "cli/record/splice.h"
#include "tests/support/unit.h"

#include <ctype.h>

enum { FRAME_SIZE = 100 };

static const struct walk_runtime with_loop = {.image = {'L' << 8, 'S' << 8}, .loop = {'L' << 8, 'M' << 8}};
static const struct walk_runtime with_jit = {
    .tier = "JIT", .image = {'L' << 8, 'S' << 8}, .folds_image = true};

static struct unwound_stack stack;

static enum native_kind kind_of(void *context, uint64_t address)
{
    (void)context;
    return address >> 8 == 'J' ? NATIVE_GENERATED : address >> 8 == 'C' ? NATIVE_LIBC : NATIVE_NAMED;
}

/* A stack that ends in "." is whole. In `source`, "|" makes the frame before it an entry, and a letter
 * anchors it in the native frame with that position in the alphabet. */
static const char *spliced(const struct walk_runtime *runtime, const char *native, const char *source)
{
    static char text[DEEPEST_STACK + 2];
    static struct walk_frame frames[WALK_MAX_DEPTH];
    stack = (struct unwound_stack){.count = strcspn(native, "."), .is_complete = strchr(native, '.')};
    for (size_t i = 0; i < stack.count; i++) {
        stack.frames[i].address = native[i] << 8 | 16;
        stack.stack_pointers[i] = (i + 1) * FRAME_SIZE;
    }
    struct walked_stack walked = {runtime, runtime->tier, frames, 0, !strchr(source, '.'), kind_of, NULL};
    for (; *source && *source != '.'; source++)
        if (isdigit(*source)) {
            frames[walked.depth++] = (struct walk_frame){.function = *source};
        } else {
            frames[walked.depth - 1].flags = WALK_ENTRY;
            frames[walked.depth - 1].anchor = *source == '|' ? 0 : (*source - 'a' + 1) * FRAME_SIZE + 8;
        }
    splice_frames(&walked, &stack);
    for (size_t i = 0; i < stack.count; i++) {
        int letter = (int)(stack.frames[i].function ?: stack.frames[i].address >> 8);
        text[i] = (char)(stack.frames[i].is_plumbing ? tolower(letter) : letter);
    }
    memcpy(text + stack.count, stack.is_truncated ? "" : ".", stack.is_truncated ? 1 : 2);
    return text;
}

static const struct {
    const struct walk_runtime *runtime;
    const char *native, *source, *result;
} cases[] = {
    /* by anchors, also while the loop is entered, and beyond the end of the native stack */
    {&with_loop, "XLXRLRCX.", "12b3e.", "X12lXR3lrcx."},
    {&with_loop, "LXLC.", "1c.", "lX1lc."},
    {&with_loop, "LXR", "1a2z.", "1lXR2."},
    /* by order, with a loop or a frame to spare */
    {&with_loop, "LXLC.", "1|2|.", "1lX2lc."},
    {&with_loop, "LXLC.", "1|.", "lX1lc."},
    {&with_loop, "XLC.", "1|2|.", "X12lc."},
    {&with_jit, "RRXRRCX.", "1|23|.", "r1rXr23rcx."},
    /* an embedding program stays, and the callers of a cut stack go */
    {&with_loop, "LRXCX.", "1a.", "1lrXCX."},
    {&with_loop, "LXLXLC.", "1a2c", "1lX2"},
    /* so does an extension that wraps the interpreter, but not the start-up around it */
    {&with_loop, "LXRCR.", "1a.", "1lXrcr."},
    {&with_loop, "", "12.", "12."},
};

START_TEST(runs_go_where_the_interpreter_is_entered)
{
    ck_assert_str_eq(spliced(cases[_i].runtime, cases[_i].native, cases[_i].source), cases[_i].result);
}

START_TEST(generated_code_is_the_innermost_function)
{
    ck_assert_str_eq(spliced(&with_jit, "RJRCX.", "12c."), "rj12rcx.");
    ck_assert(stack.frames[2].execution == EXECUTION_COMPILED &&
              stack.frames[3].execution == EXECUTION_INTERPRETED);
    /* That of a library is not. */
    ck_assert_str_eq(spliced(&with_jit, "JXRCX.", "1c."), "JX1rcx.");
}

START_TEST(what_does_not_fit_is_cut_at_the_root)
{
    static char source[WALK_MAX_DEPTH + 3];
    memcpy((char *)memset(source, '1', WALK_MAX_DEPTH) + WALK_MAX_DEPTH, "b.", 3);
    const char *result = spliced(&with_loop, "XLC.", source);
    ck_assert(strlen(result) == DEEPEST_STACK && *result == 'X' && stack.is_truncated);
}

START_TEST(the_runtimes_frames_give_way_to_the_programs)
{
    enum { CALLS = 400 };
    static char native[2 * CALLS + 4], source[2 * CALLS + 2];
    for (size_t i = 0; i < CALLS; i++) {
        memcpy(native + 2 * i, "LRXC.", sizeof "LRXC.");
        memcpy(source + 2 * i, "1|.", sizeof "1|.");
    }
    const char *result = spliced(&with_loop, native, source);
    size_t calls = 0;
    for (const char *at = result; *at; at++)
        calls += *at == '1';
    ck_assert(calls == CALLS && !stack.is_truncated && stack.count == DEEPEST_STACK);
    ck_assert(strncmp(result, "1lR1lR", 6) == 0 && strstr(result, "111XC."));
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, runs_go_where_the_interpreter_is_entered, 0, COUNT_OF(cases));
    tcase_add_test(tests, generated_code_is_the_innermost_function);
    tcase_add_test(tests, what_does_not_fit_is_cut_at_the_root);
    tcase_add_test(tests, the_runtimes_frames_give_way_to_the_programs);
}
