/* Perl's walker on a made-up heap, whose interpreter and contexts are laid out as in no release. */
#include "runtimes/perl/objects.h"
#include "tests/support/fake_walk.h"

enum {
    BLOCK = 1,
    SUB = 2,
    NEXTSTATE = 1,
    CONTEXT_SIZE = 120,
    CALLER = 24,
    SUB_FIELD = 88,
    HAS_EXTRAS = 0x02000000
};
#define EXPECTED "(top level)@app.pl:30|Orders::parse@app.pl:12"

static struct fake_heap heap;
static struct perl_runtime perl;
static uint64_t interpreter, contexts, caller;

static enum walk_result walk(struct walk *walk)
{
    return perl_walk(&perl, walk);
}

static void forget(void)
{
    perl.layout = (struct perl_layout){0};
}

static uint64_t add_text(const char *text)
{
    return fake_copy(&heap, text, strlen(text) + 1);
}

static uint64_t add_key(const char *text)
{
    uint64_t key = fake_words(&heap, strlen(text) << 32 | 1, 0, 0);
    memcpy(fake_bytes(&heap, key + 8), text, strlen(text) + 1);
    return key;
}

static uint64_t add_value(uint64_t flags, uint64_t body)
{
    return fake_words(&heap, body, flags << 32 | 1, 0);
}

static uint64_t add_glob(const char *name, uint64_t package)
{
    return add_value(SVT_GV, fake_words(&heap, 0, 0, 0, 0, add_key(name), package));
}

static void make_heap(bool has_threads)
{
    fake_alloc(&heap, 16);
    perl.op_names = fake_words(&heap, add_text("null"), add_text("nextstate"));
    perl.block_types = fake_words(&heap, add_text("NULL"), add_text("BLOCK"), add_text("SUB"));
    uint64_t file = has_threads ? add_text("app.pl") : add_glob("_<app.pl", 0);
    uint64_t statement = fake_words(&heap, 0, 0, 1, 0, UINT64_C(12) << 32 | NEXTSTATE, 0, 0, file);
    caller = fake_words(&heap, 0, 0, 1, 0, UINT64_C(30) << 32 | NEXTSTATE, 0, 0, file);
    uint64_t package = add_value(SVT_HV | HAS_EXTRAS, fake_words(&heap, 0, 0, 0, 0, add_key("Orders")));
    uint64_t sub =
        add_value(SVT_CV, fake_words(&heap, 0, 0, 0, 0, 0, statement, 0, add_glob("parse", package)));

    contexts = fake_alloc(&heap, 4 * CONTEXT_SIZE);
    for (uint64_t type = BLOCK, at = contexts; type <= SUB; type++, at += CONTEXT_SIZE) {
        fake_set(&heap, at, type);
        fake_set(&heap, at + CALLER, caller);
    }
    fake_set(&heap, contexts + CONTEXT_SIZE + SUB_FIELD, sub);
    uint64_t values = add_value(SVT_AV, fake_alloc(&heap, 16));
    uint64_t stack = fake_words(&heap, values, contexts, 0, 0, UINT64_C(3) << 32 | 1);
    interpreter = fake_words(&heap, values, 0, 0, 0, 0, 0, statement, values, stack, fake_stack(256));
    perl.first_interpreter = fake_words(&heap, interpreter);
    if (!has_threads) {
        perl.plain = (struct perl_variables){.statement = interpreter + 48, .stack = interpreter + 64};
        perl.plain_jump = interpreter + 72;
    }
}

START_TEST(a_new_layout_is_learned)
{
    make_heap(_i);
    ck_assert_str_eq(fake_walk(&heap, walk), EXPECTED);
}

START_TEST(an_interpreter_that_another_thread_runs_is_left_alone)
{
    make_heap(_i);
    fake_set(&heap, interpreter + 72, 0);
    ck_assert_str_eq(fake_walk(&heap, walk), "");
}

START_TEST(a_sub_that_has_not_begun_is_its_callers_time)
{
    make_heap(true);
    fake_set(&heap, interpreter + 48, caller);
    ck_assert_str_eq(fake_walk(&heap, walk), "(top level)@app.pl:30");
}

START_TEST(contexts_that_are_not_recognised_give_no_frames)
{
    make_heap(true);
    fake_set(&heap, contexts + CALLER, 0);
    ck_assert_str_eq(fake_walk(&heap, walk), "");
    ck_assert_int_eq(heap.result, WALK_LEARNING);
}

START_TEST(a_corrupt_heap_does_no_harm)
{
    make_heap(_i);
    fake_walk_corrupt(&heap, walk, NULL, 3000);
    fake_walk_corrupt(&heap, walk, forget, 1000);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_new_layout_is_learned, 0, 2);
    tcase_add_loop_test(tests, an_interpreter_that_another_thread_runs_is_left_alone, 0, 2);
    tcase_add_test(tests, a_sub_that_has_not_begun_is_its_callers_time);
    tcase_add_test(tests, contexts_that_are_not_recognised_give_no_frames);
    tcase_add_loop_test(tests, a_corrupt_heap_does_no_harm, 0, 2);
}
