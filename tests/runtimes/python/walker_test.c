/* The walker on a CPython whose offsets are those of no release. */
#include "runtimes/python/walker.h"
#include "tests/support/fake_walk.h"

enum { HEADER = 24, TYPE_NAME = HEADER + 8, STRING_TEXT = HEADER + 32, BYTES_TEXT = HEADER + 16 };
enum { CODE_LINES = 40, CODE_NAME = 56, CODE_FIRST_LINE = 64, CODE_FILE = 80, CODE_SIZE = 104 };
enum { FRAME_CODE = 16, FRAME_PREVIOUS = 32, FRAME_POSITION = 48 };
enum { THREAD_FRAME = 88, THREAD_ID = 200, INTERPRETER_THREADS = 320, INTERPRETER_GARBAGE = 512 };

static struct fake_heap heap;
static struct python python;
static uint64_t interpreter, thread, leaf, leaf_name;

static enum walk_result walk(struct walk *walk)
{
    return python_walk(&python, walk);
}

static uint64_t text(const char *string)
{
    return fake_copy(&heap, string, strlen(string) + 1);
}

static uint64_t type(const char *name, uint64_t size, uint64_t members)
{
    uint64_t address = fake_alloc(&heap, 320);
    fake_set(&heap, address + TYPE_NAME, text(name));
    fake_set(&heap, address + TYPE_NAME + 8, size);
    fake_set(&heap, address + TYPE_NAME + 216, members);
    return address;
}

static uint64_t object(uint64_t of_type, size_t size, uint64_t length)
{
    uint64_t address = fake_alloc(&heap, size);
    fake_set(&heap, address + HEADER - 8, of_type);
    fake_set(&heap, address + HEADER, length);
    return address;
}

static uint64_t string(const char *characters)
{
    size_t length = strlen(characters);
    uint64_t address = object(python.exports.string_type, STRING_TEXT + length + 1, length);
    fake_set(&heap, address + HEADER + 16, 0x19 << 5);
    memcpy(fake_bytes(&heap, address + STRING_TEXT), characters, length + 1);
    return address;
}

/* Two instructions on the first line, and the frame stands on the two that are a line further. */
static uint64_t frame(uint64_t name, uint32_t first_line, uint64_t previous)
{
    uint64_t lines = object(python.exports.bytes_type, BYTES_TEXT + 8, 6);
    memcpy(fake_bytes(&heap, lines + BYTES_TEXT), "\xd1\0\0\xd9\0\0", 7);
    uint64_t code = object(python.exports.code_type, CODE_SIZE + 8, 4), address = fake_alloc(&heap, 128);
    fake_set(&heap, code + CODE_LINES, lines);
    fake_set(&heap, code + CODE_NAME, name);
    fake_set(&heap, code + CODE_FILE, string("app.py"));
    fake_set(&heap, code + CODE_FIRST_LINE, first_line);
    fake_set(&heap, address + FRAME_CODE, code | 1);
    fake_set(&heap, address + FRAME_PREVIOUS, previous);
    fake_set(&heap, address + FRAME_POSITION, code + CODE_SIZE + 4);
    return address;
}

static uint64_t entry(size_t depth, uint64_t previous)
{
    fake_set(&heap, fake_stack(depth) + FRAME_PREVIOUS, previous);
    return fake_stack(depth);
}

static void forget(void)
{
    python = (struct python){.exports = python.exports};
}

static void build(void)
{
    memset(&heap, 0, sizeof heap);
    forget();
    uint64_t members = fake_words(&heap, text("co_qualname"), 0, CODE_NAME, 0, 0, text("co_filename"), 0,
                                  CODE_FILE, 0, 0, text("co_linetable"), 0, CODE_LINES, 0, 0,
                                  text("co_firstlineno"), 0, CODE_FIRST_LINE, 0, 0, 0, 0, 0, 0, 0);
    uint64_t runtime = fake_alloc(&heap, 2048);
    python.exports = (struct python_exports){.runtime = {runtime, runtime + 2048},
                                             .code_type = type("code", CODE_SIZE, members),
                                             .string_type = type("str", STRING_TEXT + 24, 0),
                                             .bytes_type = type("bytes", BYTES_TEXT + 1, 0),
                                             .list_type = type("list", 0, 0)};
    interpreter = fake_alloc(&heap, 1024);
    uint64_t other = fake_alloc(&heap, 512);
    thread = fake_alloc(&heap, 512);
    fake_set(&heap, runtime + 96, interpreter);
    fake_set(&heap, runtime + 104, interpreter);
    fake_set(&heap, interpreter + 400, runtime);
    fake_set(&heap, interpreter + INTERPRETER_THREADS, other);
    fake_set(&heap, interpreter + INTERPRETER_GARBAGE, object(python.exports.list_type, 64, 0));
    memcpy(fake_bytes(&heap, other), (uint64_t[]){0, thread, interpreter}, 24);
    memcpy(fake_bytes(&heap, thread), (uint64_t[]){other, 0, interpreter}, 24);
    fake_set(&heap, thread + THREAD_ID, FAKE_THREAD);

    uint64_t outer = frame(string("main"), 10, frame(string("<module>"), 1, entry(4096, 0)));
    leaf = frame(leaf_name = string("Orders.parse"), 20, entry(1024, outer));
    fake_set(&heap, thread + THREAD_FRAME, leaf);
}

static void learn(void)
{
    build();
    for (int i = 0; i < 5; i++)
        ck_assert_str_eq(fake_walk(&heap, walk), "^<module>@app.py:2|main@app.py:11|^Orders.parse@app.py:21");
    ck_assert(heap.result == WALK_WHOLE && walk_lesson_is_kept(&python.has_layout));
}

static uint64_t leaf_id(void)
{
    fake_walk(&heap, walk);
    return ((const struct walk_frame *)((const char *)heap.report + heap.size))[-1].function;
}

START_TEST(a_new_name_at_the_same_address_is_a_new_function)
{
    learn();
    uint64_t before = leaf_id();
    *fake_bytes(&heap, leaf_name + STRING_TEXT) = 'B';
    ck_assert_uint_ne(leaf_id(), before);
}

START_TEST(a_chain_that_reaches_no_entry_is_cut)
{
    learn();
    fake_set(&heap, leaf + FRAME_PREVIOUS, frame(string("generate"), 30, 0));
    ck_assert_str_eq(fake_walk(&heap, walk), "generate@app.py:31|Orders.parse@app.py:21");
    ck_assert_int_eq(heap.result, WALK_CUT);
}

START_TEST(a_cycle_is_cut)
{
    learn();
    fake_set(&heap, fake_stack(4096) + FRAME_PREVIOUS, leaf);
    fake_walk(&heap, walk);
    ck_assert_int_eq(heap.result, WALK_CUT);
}

START_TEST(a_layout_that_does_not_verify_gives_no_frames)
{
    build();
    fake_set(&heap, leaf + FRAME_POSITION, 4);
    ck_assert_str_eq(fake_walk(&heap, walk), "");
    ck_assert_int_eq(heap.result, WALK_LEARNING);
}

START_TEST(only_the_thread_that_began_a_collection_is_collecting)
{
    learn();
    const struct walk_report *report = (const struct walk_report *)heap.report;
    fake_set(&heap, interpreter + INTERPRETER_GARBAGE - 16, 1);
    for (int is_ours = 0; is_ours < 2; is_ours++) {
        fake_set(&heap, interpreter + INTERPRETER_GARBAGE - 8, is_ours ? leaf : leaf + 128);
        fake_walk(&heap, walk);
        ck_assert_int_eq(report->is_collecting, is_ours);
    }
}

START_TEST(a_corrupt_heap_does_no_harm)
{
    learn();
    fake_walk_corrupt(&heap, walk, NULL, 5000);
    fake_walk_corrupt(&heap, walk, forget, 1000);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, a_new_name_at_the_same_address_is_a_new_function);
    tcase_add_test(tests, a_chain_that_reaches_no_entry_is_cut);
    tcase_add_test(tests, a_cycle_is_cut);
    tcase_add_test(tests, a_layout_that_does_not_verify_gives_no_frames);
    tcase_add_test(tests, only_the_thread_that_began_a_collection_is_collecting);
    tcase_add_test(tests, a_corrupt_heap_does_no_harm);
}
