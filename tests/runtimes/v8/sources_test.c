/* V8's strings and scopes, on a made-up heap and on corrupt copies of it. */
#include "runtimes/v8/recorder/sources.h"
#include "tests/support/fake_memory.h"
#include "tests/support/unit.h"

enum { BASE = 1 << 20, WORDS = 64, SCOPE_TYPE = 200 };

#define OBJECT(index) (BASE + (index) * sizeof(uint64_t) + V8_TAG)
#define NUMBER(value) ((uint64_t)(value) << 32)

/* The word at which each object starts. Maps come first, and have their type in their second word. */
enum { NARROW = 0, WIDE = 2, JOINED = 4, SLICE = 6, SCOPE_MAP = 8 };
enum { LEFT = 10, RIGHT = 13, BOTH = 16, PART = 20, SCOPE = 24, FUNCTION = 36, SCRIPT = 38 };

static const uint64_t sound[WORDS] = {
    [NARROW + 1] = V8_ONE_BYTE,
    [JOINED + 1] = V8_CONS,
    [SLICE + 1] = V8_SLICED,
    [SCOPE_MAP + 1] = SCOPE_TYPE,
    [LEFT] = OBJECT(NARROW),
    NUMBER(4),
    'a' | '\r' << 8 | '\n' << 16 | 0xe9U << 24,
    [RIGHT] = OBJECT(WIDE),
    NUMBER(4),
    0x2028 | UINT64_C(0xde00d83d) << 16 | (uint64_t)'z' << 48,
    [BOTH] = OBJECT(JOINED),
    NUMBER(8),
    OBJECT(LEFT),
    OBJECT(RIGHT),
    [PART] = OBJECT(SLICE),
    NUMBER(4),
    OBJECT(BOTH),
    NUMBER(3),
    /* One variable, then the function's own name, its index, an inferred name, and its start. */
    [SCOPE] = OBJECT(SCOPE_MAP),
    0,
    0,
    NUMBER(1),
    OBJECT(LEFT),
    0,
    OBJECT(PART),
    0,
    OBJECT(LEFT),
    NUMBER(5),
    [FUNCTION + 1] = OBJECT(SCOPE),
    [SCRIPT + 1] = OBJECT(BOTH)};

struct reading {
    struct bytes name;
    struct v8_line_ends ends;
    int64_t start;
    size_t reads;
};

static struct reading read_all(const uint64_t *words)
{
    static struct v8_layout layout = {.map_type = 8, .script_name = 16, .string_length = 12};
    struct fake_memory memory = fake_memory((struct code){BASE, (const uint8_t *)words, sizeof sound});
    struct v8_heap heap = {&layout, .target = &memory.target};
    struct reading reading = {0};
    v8_read_function(&heap, &(struct v8_source_layout){SCOPE_TYPE, 8}, OBJECT(FUNCTION), &reading.name,
                     &reading.start);
    v8_count_lines(&heap, OBJECT(SCRIPT), &reading.ends);
    ck_assert_int_eq(vec_push(&reading.name, 0), 0);
    reading.reads = memory.reads;
    return reading;
}

static void free_reading(struct reading *reading)
{
    vec_free(&reading->name);
    vec_free(&reading->ends);
}

START_TEST(joined_and_sliced_strings_are_read_whole)
{
    struct reading reading = read_all(sound);
    ck_assert_str_eq((char *)reading.name.items, "é\u2028😀");
    ck_assert_int_eq(reading.start, 5);
    ck_assert_uint_eq(reading.ends.count, 3);
    ck_assert_mem_eq(reading.ends.items, ((uint64_t[]){NUMBER(2), NUMBER(4), NUMBER(8)}),
                     3 * sizeof(uint64_t));
    free_reading(&reading);
}

START_TEST(a_corrupt_heap_takes_few_reads)
{
    uint64_t seed = 1, words[WORDS];
    for (int round = 0; round < 3000; round++) {
        memcpy(words, sound, sizeof sound);
        for (int i = 0; i < 3; i++) {
            uint64_t choices[] = {OBJECT(unit_random(&seed) % WORDS), NUMBER(unit_random(&seed) % 100),
                                  unit_random(&seed)};
            words[unit_random(&seed) % WORDS] = choices[unit_random(&seed) % COUNT_OF(choices)];
        }
        struct reading reading = read_all(words);
        ck_assert_uint_lt(reading.reads, 2000);
        free_reading(&reading);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, joined_and_sliced_strings_are_read_whole);
    tcase_add_test(tests, a_corrupt_heap_takes_few_reads);
}
