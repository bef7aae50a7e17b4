/* LuaJIT's walker on a made-up heap, whose global state is laid out as in no release. */
#include "runtimes/luajit/frames.h"
#include "tests/support/fake_walk.h"

enum { VM_STATE = 40, CURRENT_STATE = 120, TRACES = 200, CODE_SIZE = 4, CALLEE_SLOT = 1, IN_C_FUNCTION = -2 };

static struct fake_heap heap;
static struct luajit_runtime luajit;
static uint64_t chunk_name, global, base, inner_code;

static enum walk_result walk(struct walk *walk)
{
    return luajit_walk(&luajit, walk);
}

static void forget(void)
{
    luajit = (struct luajit_runtime){0};
}

/* Every instruction is a call, on the next line. Returns the address of the code. */
static uint64_t add_proto(uint32_t first_line)
{
    uint64_t lines = fake_copy(&heap, (uint8_t[]){1, 2, 3}, CODE_SIZE - 1);
    uint64_t address = fake_alloc(&heap, 128), code = address + sizeof(struct luajit_proto);
    struct luajit_proto proto = {.type = LJ_PROTO,
                                 .code_size = CODE_SIZE,
                                 .constants = address + 128,
                                 .size = 128,
                                 .chunk_name = chunk_name,
                                 .first_line = first_line,
                                 .line_count = 3,
                                 .lines = lines};
    memcpy(fake_bytes(&heap, address), &proto, sizeof proto);
    for (size_t i = 0; i < CODE_SIZE; i++)
        *fake_bytes(&heap, code + i * LJ_INSTRUCTION + 1) = CALLEE_SLOT;
    return code;
}

static void add_frame(uint64_t code, uint64_t link)
{
    struct luajit_function function = {.type = LJ_FUNCTION, .code = code};
    base += (2 + CALLEE_SLOT) * LJ_SLOT;
    fake_set(&heap, base - 16, ~(uint64_t)LJ_FUNCTION << 47 | fake_copy(&heap, &function, sizeof function));
    fake_set(&heap, base - 8, link);
}

static void setup(void)
{
    fake_alloc(&heap, 16);
    chunk_name = fake_words(&heap, 0, 0, 0, 0, 0);
    memcpy(fake_bytes(&heap, chunk_name + LJ_STRING_HEADER), "@app.lua", 9);
    uint64_t stack = fake_alloc(&heap, 256), outer_code = add_proto(0), c_frame = fake_stack(128);
    base = stack + 16;
    add_frame(outer_code, (2 + CALLEE_SLOT) * LJ_SLOT | LJ_FRAME_PROTECTED_C);
    add_frame(inner_code = add_proto(10), outer_code + 12);

    struct luajit_state state = {
        .type = LJ_THREAD, .base = base, .stack = stack, .stack_size = 32, .c_frame = c_frame};
    uint64_t address = fake_alloc(&heap, sizeof state + 512);
    global = state.global = address + sizeof state;
    memcpy(fake_bytes(&heap, address), &state, sizeof state);
    fake_set(&heap, global + VM_STATE, (uint32_t)IN_C_FUNCTION);
    fake_set(&heap, global + VM_STATE + 8, address);
    fake_set(&heap, global + CURRENT_STATE - 8, UINT64_C(0x6100000061));
    fake_set(&heap, global + CURRENT_STATE, address);
    fake_set(&heap, c_frame + C_FRAME_STATE, address);
    fake_set(&heap, c_frame + C_FRAME_PC, inner_code + 8);
}

/* The trace has inlined a call from the innermost function's third instruction. */
static void enter_trace(void)
{
    enum { LINK_SLOT = 4, CONSTANT = 2, TRACE_CODE = 0x5000 };
    uint64_t constants = fake_words(&heap, 0, 0, 0, inner_code + 12);
    uint64_t pc_and_slot = (add_proto(20) + 4) << 8 | (2 + CALLEE_SLOT);
    uint64_t entries =
        fake_copy(&heap, (uint32_t[]){LINK_SLOT << 24 | CONSTANT, pc_and_slot, pc_and_slot >> 32}, 12);
    uint64_t snapshots = fake_words(&heap, 0, 1 << 16);
    uint64_t trace = fake_words(&heap, 0, LJ_TRACE << 8 | 1 << 16, 0, 0, constants, 0, snapshots, entries, 0,
                                0, UINT64_C(64) << 32, TRACE_CODE);
    fake_set(&heap, global + TRACES, fake_words(&heap, 0, trace));
    fake_set(&heap, global + VM_STATE, 1);
    fake_set(&heap, global + CURRENT_STATE + 8, base);
    heap.registers[REGISTER_PC] = TRACE_CODE + 8;
}

START_TEST(a_new_layout_is_learned)
{
    ck_assert_str_eq(fake_walk(&heap, walk), "^(main chunk)@app.lua:2|(anonymous)@app.lua:11");
}

START_TEST(a_trace_shows_the_function_that_it_inlined)
{
    enter_trace();
    ck_assert_str_eq(fake_walk(&heap, walk),
                     "^(main chunk)@app.lua:2|(anonymous)@app.lua:12|(anonymous)@app.lua:21");
}

START_TEST(a_link_into_another_function_drops_the_stack)
{
    fake_set(&heap, base - 8, inner_code + 8);
    ck_assert_str_eq(fake_walk(&heap, walk), "");
}

START_TEST(a_global_state_that_is_not_recognised_gives_no_frames)
{
    fake_set(&heap, global + VM_STATE, 0);
    ck_assert_str_eq(fake_walk(&heap, walk), "");
    ck_assert_int_eq(heap.result, WALK_LEARNING);
}

START_TEST(a_sample_before_the_vm_has_a_state_teaches_nothing_wrong)
{
    uint64_t main_state = global - sizeof(struct luajit_state);
    fake_set(&heap, global + 8, 1);
    fake_set(&heap, global + 16, main_state);
    fake_set(&heap, global + VM_STATE, 0);
    ck_assert_str_eq(fake_walk(&heap, walk), "");
    fake_set(&heap, global + VM_STATE, (uint32_t)IN_C_FUNCTION);
    ck_assert_str_eq(fake_walk(&heap, walk), "^(main chunk)@app.lua:2|(anonymous)@app.lua:11");
    ck_assert_uint_eq(luajit.vm_state, VM_STATE);
}

START_TEST(a_corrupt_heap_does_no_harm)
{
    fake_walk_corrupt(&heap, walk, NULL, 3000);
    enter_trace();
    fake_walk_corrupt(&heap, walk, NULL, 3000);
    fake_walk_corrupt(&heap, walk, forget, 1000);
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, setup, NULL);
    tcase_add_test(tests, a_new_layout_is_learned);
    tcase_add_test(tests, a_trace_shows_the_function_that_it_inlined);
    tcase_add_test(tests, a_link_into_another_function_drops_the_stack);
    tcase_add_test(tests, a_global_state_that_is_not_recognised_gives_no_frames);
    tcase_add_test(tests, a_sample_before_the_vm_has_a_state_teaches_nothing_wrong);
    tcase_add_test(tests, a_corrupt_heap_does_no_harm);
}
