#include "runtimes/pypy/code_map.h"
#include "tests/support/fake_memory.h"
#include "tests/support/unit.h"

#define BASE UINT64_C(0x7f0000000000)
#define AT(word) (BASE + UINT64_C(8) * (word))

enum { HEAD = 3, FIRST = 16, LATER = 24, CALLS = 32, WORDS = 64, FIRST_CODE = 0x1000, LATER_CODE = 0x2000 };

static uint64_t words[WORDS];
static struct fake_memory fake;

/* In the second trace, code object 8 inlines 12, which inlines 16, and later 20. */
static struct code_map build(void)
{
    static const uint64_t heap[WORDS] = {[HEAD + 2] = AT(FIRST),
                                         AT(LATER),
                                         [FIRST] = FIRST_CODE,
                                         AT(FIRST + 3),
                                         AT(LATER),
                                         UINT64_C(4) << 32 | 0x10,
                                         AT(CALLS + 12),
                                         [LATER] = LATER_CODE,
                                         AT(LATER + 4),
                                         0,
                                         0,
                                         UINT64_C(16) << 32 | 0x100,
                                         AT(CALLS),
                                         [CALLS] = 8,
                                         0,
                                         0x100,
                                         16,
                                         12,
                                         0x10,
                                         0x40,
                                         12,
                                         16,
                                         0x20,
                                         0x30,
                                         12,
                                         20,
                                         0x50,
                                         0x60,
                                         16};
    memcpy(words, heap, sizeof words);
    fake = fake_memory((struct code){BASE, (const uint8_t *)words, sizeof words});
    return (struct code_map){.target = &fake.target};
}

static bool find_head(struct code_map *map, uint64_t address)
{
    return code_map_find_head(map, (struct code){BASE, (const uint8_t *)words, sizeof *words * FIRST},
                              address);
}

START_TEST(address_gives_the_calls_that_are_inlined_there)
{
    struct code_map map = build();
    ck_assert(!find_head(&map, LATER_CODE + 0x100));
    ck_assert(find_head(&map, LATER_CODE));
    uint64_t ids[4] = {0};
    ck_assert_uint_eq(code_map_look_up(&map, LATER_CODE + 0x2f, 0, ids, 4), 3);
    ck_assert(ids[0] == 8 && ids[1] == 12 && ids[2] == 16);
    ck_assert_uint_eq(code_map_look_up(&map, LATER_CODE + 0x50, 0, ids, 4), 2);
    ck_assert_uint_eq(ids[1], 20);
    ck_assert_uint_eq(code_map_look_up(&map, FIRST_CODE + 0x10, 0, ids, 4), 0);
    code_map_free(&map);
}

START_TEST(trace_at_a_reused_address_is_read_anew)
{
    struct code_map map = build();
    uint64_t id;
    ck_assert(find_head(&map, LATER_CODE));
    ck_assert_uint_eq(code_map_look_up(&map, LATER_CODE, 0, &id, 1), 1);
    words[LATER + 4] = UINT64_C(4) << 32 | 0x80;
    words[CALLS] = 24;
    ck_assert_uint_eq(code_map_look_up(&map, LATER_CODE, 1000 * MILLISECOND, &id, 1), 1);
    ck_assert_uint_eq(id, 24);
    code_map_free(&map);
}

START_TEST(corrupt_list_takes_a_bounded_number_of_reads)
{
    uint64_t seed = 1, ids[4];
    for (int round = 0; round < 3000; round++) {
        struct code_map map = build();
        map.head = AT(HEAD);
        for (int left = 3; left; left--)
            words[unit_random(&seed) % WORDS] =
                round % 2 ? AT(unit_random(&seed) % WORDS) : unit_random(&seed) >> unit_random(&seed) % 48;
        ck_assert_uint_le(code_map_look_up(&map, LATER_CODE + 0x2f, 0, ids, 4), 4);
        ck_assert_uint_lt(fake.reads, 1100);
        code_map_free(&map);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, address_gives_the_calls_that_are_inlined_there);
    tcase_add_test(tests, trace_at_a_reused_address_is_read_anew);
    tcase_add_test(tests, corrupt_list_takes_a_bounded_number_of_reads);
}
