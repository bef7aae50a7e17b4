#include "runtimes/dart/recorder/heap.h"
#include "runtimes/dart/recorder/source_map.h"
#include "tests/support/fake_memory.h"
#include "tests/support/unit.h"

#define BASE UINT64_C(0x7f0000000000)

enum { FUNCTION = 7, CODE = 18, INSTRUCTIONS = 20, OTHER = 25, STRING = 94, CODE_SIZE = 40 };

static struct {
    uint64_t words[512];
    size_t used;
    unsigned class_shift;
    uint64_t code, start, inlined;
} heap;

/* Returns the tagged pointer. */
static uint64_t put(unsigned class, const uint64_t *fields, size_t count, const void *bytes, size_t size)
{
    uint64_t *object = heap.words + heap.used, units = (8 * (1 + count) + size + 15) / 16;
    object[0] = (uint64_t) class << heap.class_shift | (units < 16 ? units << 8 : 0);
    memcpy(mempcpy(object + 1, fields, 8 * count), bytes, size);
    heap.used += 2 * units;
    return BASE + 8 * (object - heap.words) + 1;
}

#define OBJECT(class, ...) put(class, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})), "", 0)

static uint64_t string(const char *text)
{
    return put(STRING, &(uint64_t){2 * strlen(text)}, 1, text, strlen(text));
}

static void build(unsigned class_shift, unsigned size_shift)
{
    /* Position 12; 8 bytes; enter function 0; position 25; 16 bytes; leave; 16 bytes. */
    static const uint8_t map[] = {0x40, 0xc1, 0x41, 0xc0, 0xc2, 0x28, 0xc2, 0x01, 0xc1, 0xc3, 0x01, 0xc1};
    static const uint8_t machine_code[CODE_SIZE];
    memset(&heap, 0, sizeof heap);
    heap.class_shift = class_shift;
    uint64_t null = OBJECT(OTHER, 0);
    uint64_t lines =
        put(OTHER, (uint64_t[]){BASE + 8 * heap.used + 24, UINT64_C(2) * 3}, 2, (uint16_t[]){0, 10, 20}, 6);
    uint64_t script = OBJECT(OTHER, string("package:shop/a.dart"), string("file:///my%20shop/a.dart"), lines);
    uint64_t class = OBJECT(OTHER, string("_Orders@123"), null, script);
    uint64_t function = OBJECT(FUNCTION, 0, 0, string("set:_size@123"), class, null, null);
    heap.inlined =
        OBJECT(FUNCTION, 0, 0, string("<anonymous closure>"), class, null, OBJECT(OTHER, null, function));
    uint64_t instructions =
        put(INSTRUCTIONS, &(uint64_t){CODE_SIZE << size_shift}, 1, machine_code, CODE_SIZE);
    heap.start = instructions + 15;
    heap.code = OBJECT(CODE, heap.start, heap.start, heap.start, heap.start, null, instructions, function,
                       null, null, 0, null, OBJECT(OTHER, null, 2, heap.inlined),
                       put(OTHER, &(uint64_t){sizeof map}, 1, map, sizeof map));
}

static struct fake_memory fake;

static struct dart_heap open_heap(void)
{
    fake = fake_memory((struct code){BASE, (const uint8_t *)heap.words, sizeof heap.words});
    return (struct dart_heap){.target = &fake.target};
}

START_TEST(code_leads_to_names_inlined_calls_and_lines)
{
    build(_i ? 12 : 16, _i ? 3 : 0);
    struct dart_heap reader = open_heap();
    struct dart_code code;
    struct dart_function outer, inner;
    struct dart_script script;
    ck_assert(dart_read_code(&reader, heap.code, heap.start + 9, &code));
    ck_assert_uint_eq(code.range.end, heap.start + CODE_SIZE);
    ck_assert(dart_read_function(&reader, code.owner, &outer) &&
              dart_read_function(&reader, code.inlined.items[0], &inner));
    ck_assert_str_eq((char *)outer.name.items, "_Orders._size=");
    ck_assert_str_eq((char *)inner.name.items, "_Orders._size=.<anonymous closure>");
    ck_assert(dart_read_script(&reader, outer.script, &script));
    ck_assert_str_eq((char *)script.path.items, "/my shop/a.dart");
    dart_read_lines(&reader, outer.script, &script);
    struct dart_position at[DEEPEST_DART_INLINING];
    struct cursor map = {.at = code.source_map.items, .left = code.source_map.count};
    ck_assert_uint_eq(source_map_look_up(map, 24, at), 1);
    ck_assert_uint_eq(source_map_look_up(map, 23, at), 2);
    ck_assert_uint_eq(dart_script_line(&script, at[0].offset), 2);
    ck_assert_uint_eq(dart_script_line(&script, at[1].offset), 3);
    dart_code_free(&code);
    dart_script_free(&script);
    vec_free(&outer.name);
    vec_free(&inner.name);
}

START_TEST(code_of_another_address_or_a_freed_object_is_refused)
{
    build(12, 0);
    struct dart_heap reader = open_heap();
    struct dart_code code, other;
    ck_assert(dart_read_code(&reader, heap.code, heap.start, &code));
    ck_assert(!dart_read_code(&reader, heap.code, heap.start + CODE_SIZE, &other));
    ck_assert(dart_code_is_at(&reader, heap.code, &code));
    heap.words[(heap.code - BASE) / 8] ^= 1 << 12;
    ck_assert(!dart_code_is_at(&reader, heap.code, &code));
    dart_code_free(&code);
}

START_TEST(corrupt_heap_takes_few_reads_and_gives_only_code_around_the_address)
{
    uint64_t seed = 1;
    size_t accepted = 0;
    for (int round = 0; round < 5000; round++) {
        build(12, 0);
        for (int left = 3; left; left--)
            heap.words[unit_random(&seed) % heap.used] =
                round % 2 ? BASE + 1 + unit_random(&seed) % heap.used / 2 * 16
                          : unit_random(&seed) >> unit_random(&seed) % 48;
        struct dart_heap reader = open_heap();
        struct dart_code code;
        struct dart_function function = {0};
        if (!dart_read_code(&reader, heap.code, heap.start + 9, &code))
            continue;
        accepted++;
        ck_assert(range_holds(code.range, heap.start + 9));
        if (dart_read_function(&reader, heap.inlined, &function))
            ck_assert_uint_eq(strlen((char *)function.name.items), function.name.count);
        ck_assert_uint_lt(fake.reads, 500);
        vec_free(&function.name);
        dart_code_free(&code);
    }
    ck_assert_uint_gt(accepted, 1000);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, code_leads_to_names_inlined_calls_and_lines, 0, 2);
    tcase_add_test(tests, code_of_another_address_or_a_freed_object_is_refused);
    tcase_add_test(tests, corrupt_heap_takes_few_reads_and_gives_only_code_around_the_address);
}
