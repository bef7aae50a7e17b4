/* Lua's walker on a made-up heap, whose prototypes are laid out as in no release. */
#include "runtimes/lua/lua.h"
#include "tests/support/fake_walk.h"

enum { STRING = 4, THREAD = 8, PROTO = 10, LUA_CLOSURE = 0x46, CODE_SIZE = 4, SAVED_PC = 32 };
#define EXPECTED "^(main chunk)@app.lua:3|(anonymous)@app.lua:11"

static struct fake_heap heap;
static struct lua_runtime lua;
static uint64_t source, state, slots, innermost, inner_code;

static enum walk_result walk(struct walk *walk)
{
    return lua_walk(&lua, walk);
}

static void forget(void)
{
    lua = (struct lua_runtime){0};
}

static uint64_t pair(uint32_t low, uint32_t high)
{
    return (uint64_t)high << 32 | low;
}

/* Each instruction is on the next line. Returns the call, which is at its third. */
static uint64_t add_call(uint64_t caller, uint64_t slot, uint32_t first_line)
{
    uint64_t lines = fake_copy(&heap, (int8_t[]){1, 1, 1, 1}, CODE_SIZE);
    inner_code = fake_words(&heap, UINT64_MAX, UINT64_MAX);
    uint64_t proto = fake_words(&heap, 0, PROTO, source, pair(1, 2), pair(CODE_SIZE, CODE_SIZE), pair(1, 3),
                                pair(0, first_line), first_line ? first_line + CODE_SIZE : 0, lines, 0,
                                inner_code, 0, 0, 0, 0);
    fake_set(&heap, slot, fake_words(&heap, 0, LUA_CLOSURE & 15, 0, proto));
    fake_set(&heap, slot + 8, LUA_CLOSURE);
    return fake_words(&heap, slot, slot + 64, caller, 0, inner_code + 12, 0, 0, 0);
}

/* Returns its bottom call. */
static uint64_t add_state(uint64_t jump)
{
    slots = fake_alloc(&heap, 256);
    state = fake_alloc(&heap, 208);
    uint64_t words[] = {0, THREAD, slots + 192, state + 208, 0, slots, jump, 0, slots};
    memcpy(fake_bytes(&heap, state), words, sizeof words);
    return state + 64;
}

static void setup(void)
{
    fake_alloc(&heap, 16);
    source = fake_words(&heap, 0, STRING, 0, 0, 0);
    memcpy(fake_bytes(&heap, source + 24), "@app.lua", 9);
    uint64_t bottom = add_state(fake_stack(512));
    innermost = add_call(add_call(bottom, slots + 16, 0), slots + 64, 8);
    fake_set(&heap, state + 32, innermost);
    fake_set(&heap, fake_stack(64), state);
}

START_TEST(a_new_layout_is_learned)
{
    ck_assert_str_eq(fake_walk(&heap, walk), EXPECTED);
    ck_assert(walk_lesson_is_kept(&lua.lesson));
}

START_TEST(lines_that_do_not_add_up_give_no_frames)
{
    uint64_t lines = inner_code - 16;
    *fake_bytes(&heap, lines + 1) = 2;
    ck_assert_str_eq(fake_walk(&heap, walk), "");
    ck_assert_int_eq(heap.result, WALK_LEARNING);
}

START_TEST(a_state_that_another_thread_runs_is_left_alone)
{
    fake_walk(&heap, walk);
    fake_set(&heap, state + 48, FAKE_HEAP_START);
    fake_set(&heap, state + 24, state + 4096); /* which makes it a coroutine */
    ck_assert_str_eq(fake_walk(&heap, walk), "");
}

START_TEST(a_call_that_is_not_set_up_is_its_callers_time)
{
    fake_walk(&heap, walk);
    fake_set(&heap, innermost + SAVED_PC, source);
    ck_assert_str_eq(fake_walk(&heap, walk), "^(main chunk)@app.lua:3");
}

START_TEST(a_corrupt_heap_does_no_harm)
{
    fake_walk_corrupt(&heap, walk, NULL, 5000);
    fake_walk_corrupt(&heap, walk, forget, 2000);
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, setup, NULL);
    tcase_add_test(tests, a_new_layout_is_learned);
    tcase_add_test(tests, lines_that_do_not_add_up_give_no_frames);
    tcase_add_test(tests, a_state_that_another_thread_runs_is_left_alone);
    tcase_add_test(tests, a_call_that_is_not_set_up_is_its_callers_time);
    tcase_add_test(tests, a_corrupt_heap_does_no_harm);
}
