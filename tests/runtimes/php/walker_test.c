/* PHP's walker on a made-up heap, whose globals and functions are laid out as in no release. */
#include "runtimes/php/objects.h"
#include "tests/support/fake_walk.h"

enum { IS_STRING = 6, ZEND_RETURN = 62, GLOBALS_OFFSET = 64 };
#define EXPECTED "^{main}@/app.php:2|usort@:0|^Orders::{closure}@/app.php:11"

static struct fake_heap heap;
static struct php_runtime php;
static uint64_t storage, innermost, closure_name;

static enum walk_result walk(struct walk *walk)
{
    return php_walk(&php, walk);
}

static void forget(void)
{
    php = (struct php_runtime){.globals = storage + GLOBALS_OFFSET};
}

static uint64_t add_string(const char *text)
{
    struct zend_string_head head = {.type = IS_STRING, .length = strlen(text)};
    uint64_t address = fake_alloc(&heap, sizeof head + head.length + 1);
    memcpy(mempcpy(fake_bytes(&heap, address), &head, sizeof head), text, head.length + 1);
    return address;
}

/* Returns a frame that is on the function's second line. */
static uint64_t add_frame(uint64_t caller, uint64_t name, uint64_t scope, uint32_t line, uint8_t last_opcode)
{
    struct zend_opline code[] = {
        {.line = line}, {.line = line + 1}, {.line = line + 2, .opcode = last_opcode}};
    uint64_t opcodes = fake_copy(&heap, code, sizeof code), file = add_string("/app.php");
    struct zend_frame frame = {
        .opline = opcodes + sizeof *code, .call_info = ZEND_CALL_TOP, .previous = caller};
    frame.function = fake_words(&heap, ZEND_USER_FUNCTION, name, scope, 0, COUNT_OF(code), opcodes, 0, file,
                                (uint64_t)(line + 2) << 32 | line);
    fake_alloc(&heap, 256);
    return fake_copy(&heap, &frame, sizeof frame);
}

static void make_heap(uint8_t last_opcode)
{
    fake_alloc(&heap, 16);
    struct zend_frame builtin = {.previous = add_frame(0, 0, 0, 1, last_opcode), .call_info = ZEND_CALL_TOP};
    builtin.function = fake_words(&heap, ZEND_INTERNAL_FUNCTION, add_string("usort"), 0);
    closure_name = add_string("{closure:Orders::load():10}");
    innermost = add_frame(fake_copy(&heap, &builtin, sizeof builtin), closure_name,
                          fake_words(&heap, 0, add_string("Orders")), 10, last_opcode);

    uint64_t page = fake_alloc(&heap, 256);
    fake_set(&heap, page + 8, page + 256);
    storage = fake_alloc(&heap, GLOBALS_OFFSET + 1024);
    memcpy(fake_bytes(&heap, storage + GLOBALS_OFFSET + 80),
           (uint64_t[]){page + 128, page + 256, page, 0, 0, innermost}, 48);
    forget();
}

START_TEST(a_new_layout_is_learned)
{
    make_heap(ZEND_RETURN);
    ck_assert_str_eq(fake_walk(&heap, walk), EXPECTED);
}

START_TEST(a_function_may_start_on_any_line)
{
    make_heap(ZEND_RETURN);
    uint64_t frame = add_frame(0, add_string("parse"), 0, _i, ZEND_RETURN);
    fake_set(&heap, innermost + offsetof(struct zend_frame, previous), frame);
    ck_assert_ptr_nonnull(strstr(fake_walk(&heap, walk), "parse@/app.php"));
}

START_TEST(with_thread_safety_the_globals_are_this_threads)
{
    make_heap(ZEND_RETURN);
    php = (struct php_runtime){.globals_offset = fake_words(&heap, GLOBALS_OFFSET)};
    heap.tls.start = fake_words(&heap, innermost, storage, 0);
    heap.tls.end = heap.tls.start + 24;
    ck_assert_str_eq(fake_walk(&heap, walk), "");
    fake_set(&heap, storage + 16, FAKE_THREAD);
    ck_assert_str_eq(fake_walk(&heap, walk), EXPECTED);
}

START_TEST(code_that_is_not_recognised_gives_no_frames)
{
    make_heap(0);
    ck_assert_str_eq(fake_walk(&heap, walk), "");
    ck_assert_int_eq(heap.result, WALK_LEARNING);
}

START_TEST(a_stale_opline_gives_no_line)
{
    make_heap(ZEND_RETURN);
    fake_set(&heap, innermost, storage);
    ck_assert_str_eq(strrchr(fake_walk(&heap, walk), '@'), "@/app.php:0");
}

START_TEST(a_name_that_is_no_string_drops_the_stack)
{
    make_heap(ZEND_RETURN);
    fake_set(&heap, closure_name, 0);
    ck_assert_str_eq(fake_walk(&heap, walk), "");
}

START_TEST(a_corrupt_heap_does_no_harm)
{
    make_heap(ZEND_RETURN);
    fake_walk_corrupt(&heap, walk, NULL, 5000);
    fake_walk_corrupt(&heap, walk, forget, 2000);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, a_new_layout_is_learned);
    tcase_add_loop_test(tests, a_function_may_start_on_any_line, 1, 6);
    tcase_add_test(tests, with_thread_safety_the_globals_are_this_threads);
    tcase_add_test(tests, code_that_is_not_recognised_gives_no_frames);
    tcase_add_test(tests, a_stale_opline_gives_no_line);
    tcase_add_test(tests, a_name_that_is_no_string_drops_the_stack);
    tcase_add_test(tests, a_corrupt_heap_does_no_harm);
}
