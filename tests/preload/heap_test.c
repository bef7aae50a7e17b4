#include "mem.h"
#include "os/maps.h"
#include "os/sys.h"
#include "preload/heap.h"
#include "tests/support/unit.h"

START_TEST(blocks_keep_their_bytes_through_random_resizes)
{
    static struct {
        uint8_t *bytes;
        size_t size;
    } blocks[200];
    uint64_t seed = 3;
    size_t wrong = 0;
    for (int step = 0; step < 20000; step++) {
        size_t index = unit_random(&seed) % COUNT_OF(blocks), scale = unit_random(&seed) % 19;
        size_t size = 1 + unit_random(&seed) % ((size_t)2 << scale);
        uint8_t *bytes = mem_resize(blocks[index].bytes, size);
        ck_assert(bytes && (uintptr_t)bytes % 16 == 0);
        size_t kept = MIN(size, blocks[index].size);
        wrong += kept && (bytes[0] != index || bytes[kept / 2] != index || bytes[kept - 1] != index);
        blocks[index].bytes = memset(bytes, (int)index, size);
        blocks[index].size = size;
    }
    ck_assert_uint_eq(wrong, 0);
}

static uint64_t mapped_bytes(void)
{
    struct maps maps = {0};
    uint64_t total = 0;
    ck_assert_int_eq(maps_read(&maps), 0);
    vec_each (mapping, &maps.mappings)
        total += range_size(mapping->range);
    maps_free(&maps);
    return total;
}

START_TEST(freed_memory_goes_back_to_the_kernel)
{
    static void *blocks[10000];
    mapped_bytes();
    uint64_t before = mapped_bytes();
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = mem_alloc(4096);
    ck_assert_uint_ge(mapped_bytes(), before + COUNT_OF(blocks) * 4096);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        mem_free(blocks[i]);
    ck_assert_uint_le(mapped_bytes(), before + 4 * SYS_PLACE_ALIGNMENT);
}

START_TEST(large_block_is_used_again_until_the_heap_is_trimmed)
{
    mapped_bytes();
    heap_trim();
    uint64_t before = mapped_bytes();
    uint8_t *block = mem_alloc(1 << 20);
    mem_free(block);
    ck_assert_ptr_eq(mem_alloc(900 << 10), block);
    mem_free(block);
    ck_assert_uint_gt(mapped_bytes(), before + (1 << 20));
    heap_trim();
    ck_assert_uint_le(mapped_bytes(), before);
}

START_TEST(absurd_size_fails_and_leaves_the_block)
{
    char *block = mem_copy("kept", 4);
    ck_assert_ptr_null(mem_resize(block, SIZE_MAX - 8));
    ck_assert_str_eq(block, "kept");
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, blocks_keep_their_bytes_through_random_resizes);
    tcase_add_test(tests, freed_memory_goes_back_to_the_kernel);
    tcase_add_test(tests, large_block_is_used_again_until_the_heap_is_trimmed);
    tcase_add_test(tests, absurd_size_fails_and_leaves_the_block);
}
