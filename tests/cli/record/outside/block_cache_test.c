/* The cache of another process's memory. */
#include "cli/record/outside/block_cache.h"
#include "tests/support/fake_memory.h"
#include "tests/support/unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { START = 1 << 20, SIZE = 4 * CACHED_BLOCKS * CACHED_BLOCK_SIZE, LONGEST_READ = 3 * CACHED_BLOCK_SIZE };

static uint8_t bytes[SIZE];
static struct block_cache cache;
static struct usual_blocks usual;

START_TEST(reads_are_those_of_the_source)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = unit_random(&seed);
    struct fake_memory source = fake_memory((struct code){START, bytes, SIZE});
    block_cache_begin(&cache, &source.target, &usual);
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
        block_cache_begin(&cache, &source.target, &usual);
        bytes[0] = bytes[9] = walk;
        ck_assert_uint_eq(target_get(&cache.target, uint8_t, START), walk);
        ck_assert_uint_eq(target_get(&cache.target, uint8_t, START + 9), walk);
        ck_assert_uint_eq(source.reads, walk);
    }
}

START_TEST(usual_blocks_are_read_anew_and_ahead)
{
    size_t page = sysconf(_SC_PAGESIZE);
    uint8_t *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t first = (uintptr_t)pages, second = first + page;
    struct fake_memory source = fake_memory((struct code){first, pages, 2 * page});
    source.target.pid = getpid();
    block_cache_begin(&cache, &source.target, &usual);
    ck_assert_uint_eq(target_get(&cache.target, uint8_t, first), 0);
    ck_assert_uint_eq(usual.count, 1);
    usual.addresses[usual.count++] = second;

    pages[0] = 7;
    munmap(pages + page, page);
    source = fake_memory((struct code){first, pages, page});
    source.target.pid = getpid();
    block_cache_begin(&cache, &source.target, &usual);
    ck_assert_uint_eq(target_get(&cache.target, uint8_t, first), 7);
    ck_assert_uint_eq(source.reads, 0);
    ck_assert_uint_eq(target_read(&cache.target, second, bytes, 1), 0);
    munmap(pages, page);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, reads_are_those_of_the_source);
    tcase_add_test(tests, a_block_is_read_once_in_each_walk);
    tcase_add_test(tests, usual_blocks_are_read_anew_and_ahead);
}
