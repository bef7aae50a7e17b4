#include "cli/record/stack_holes.h"
#include "tests/support/unit.h"

#include <sys/mman.h>
#include <unistd.h>

START_TEST(untouched_pages_are_mapped_from_the_start_on)
{
    enum { SIZE = 1 << 20 };
    unsigned char is_mapped[SIZE / 4096];
    uint8_t *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, SIZE, MADV_NOHUGEPAGE);
    struct target *target = target_open_process(getpid());
    ck_assert_ptr_nonnull(target);
    size_t page_size = getpagesize();
    stack_holes_fill(target, (uintptr_t)pages + page_size);
    ck_assert_int_eq(mincore(pages, SIZE, is_mapped), 0);
    for (size_t i = 0; i < SIZE / page_size; i++)
        ck_assert_int_eq(is_mapped[i] & 1, i >= 1 && (i - 1) * page_size < 64 << 10);
    target_close(target);
    munmap(pages, SIZE);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, untouched_pages_are_mapped_from_the_start_on);
}
