#include "os/buffered_read.h"
#include "os/sys.h"
#include "tests/support/unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

START_TEST(any_stretch_reads_as_it_is_up_to_a_page_that_cannot_be_read)
{
    size_t size = 16 * sys_page_size();
    uint8_t *memory = sys_map(size + sys_page_size()), copy[64];
    ck_assert_int_eq(munmap(memory + size, sys_page_size()), 0);
    uint64_t seed = 1;
    for (size_t i = 0; i < size; i++)
        memory[i] = unit_random(&seed);
    for (size_t offset = 0; offset < size + sizeof copy; offset += 1 + unit_random(&seed) % sizeof copy) {
        size_t got = buffered_read((uintptr_t)memory + offset, copy, sizeof copy);
        ck_assert_uint_eq(got, MIN(size - MIN(offset, size), sizeof copy));
        ck_assert(!memcmp(copy, memory + offset, got));
    }
}

START_TEST(change_shows_after_a_millisecond)
{
    static volatile uint64_t word = 1;
    uint64_t copy;
    buffered_read((uintptr_t)&word, &copy, sizeof copy);
    word = 2;
    usleep(1100);
    ck_assert_uint_eq(buffered_read((uintptr_t)&word, &copy, sizeof copy), sizeof copy);
    ck_assert_uint_eq(copy, 2);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, any_stretch_reads_as_it_is_up_to_a_page_that_cannot_be_read);
    tcase_add_test(tests, change_shows_after_a_millisecond);
}
