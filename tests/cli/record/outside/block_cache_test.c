/* The cache of another process's memory. */
#include "cli/record/outside/block_cache.h"
#include "tests/support/fake_memory.h"
#include "tests/support/unit.h"

#include <string.h>

enum { START = 1 << 20, SIZE = 4 * CACHED_BLOCKS * CACHED_BLOCK_SIZE, LONGEST_READ = 3 * CACHED_BLOCK_SIZE };

static uint8_t bytes[SIZE];
static struct block_cache cache;

START_TEST(reads_are_those_of_the_source)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = unit_random(&seed);
    struct fake_memory source = fake_memory((struct code){START, bytes, SIZE});
    block_cache_begin(&cache, &source.target);
    for (int i = 0; i < 5000; i++) {
        uint8_t cached[LONGEST_READ], plain[LONGEST_READ];
        uint64_t address = i ? START - LONGEST_READ + unit_random(&seed) % (SIZE + 2 * LONGEST_READ) : 0;
        size_t size = unit_random(&seed) % LONGEST_READ,
               got = target_read(&source.target, address, plain, size);
        ck_assert_uint_eq(target_read(&cache.target, address, cached, size), got);
        ck_assert(memcmp(cached, plain, got) == 0);
    }
}

START_TEST(a_block_is_read_once_in_each_walk)
{
    struct fake_memory source = fake_memory((struct code){START, bytes, SIZE});
    for (uint8_t walk = 1; walk <= 2; walk++) {
        block_cache_begin(&cache, &source.target);
        bytes[0] = bytes[9] = walk;
        ck_assert_uint_eq(target_get(&cache.target, uint8_t, START), walk);
        ck_assert_uint_eq(target_get(&cache.target, uint8_t, START + 9), walk);
        ck_assert_uint_eq(source.reads, walk);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, reads_are_those_of_the_source);
    tcase_add_test(tests, a_block_is_read_once_in_each_walk);
}
