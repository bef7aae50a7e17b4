#include "preload/sampler/outbox.h"
#include "preload/walk/probed_memory.h"
#include "tests/support/unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum { PAGES = 8 };

static struct sample_ring ring = {.can_read_self = true};
struct sample_ring *outbox = &ring;

/* One sample that reads all pages. Returns how many of them it got. */
static size_t sample(struct likely_pages *likely, const char *pages, size_t page)
{
    struct probed_memory memory;
    size_t readable = 0;
    probed_memory_open(&memory, likely, getpid());
    for (size_t i = 0; i < PAGES; i++)
        readable += target_get(&memory.target, char, (uintptr_t)pages + i * page) == 'x';
    probed_memory_close(&memory);
    return readable;
}

START_TEST(a_page_that_has_gone_since_the_last_sample_fails_to_read)
{
    static struct likely_pages likely;
    size_t page = getpagesize();
    char *pages = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'x', PAGES * page);
    ring.can_read_self = _i;
    ck_assert_uint_eq(sample(&likely, pages, page), PAGES);
    mprotect(pages + 5 * page, page, PROT_NONE);
    ck_assert_uint_eq(sample(&likely, pages, page), PAGES - 1);
    munmap(pages, page);
    ck_assert_uint_eq(sample(&likely, pages, page), PAGES - 2);

    char bytes[16];
    struct probed_memory memory;
    probed_memory_open(&memory, &likely, getpid());
    struct target *targets[] = {&memory.target, racing_memory()};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        ck_assert_uint_eq(target_read(targets[i], (uintptr_t)pages + 5 * page - 3, bytes, sizeof bytes), 3);
        ck_assert_uint_eq(target_read(targets[i], 8, bytes, sizeof bytes), 0);
        ck_assert_uint_eq(target_read(targets[i], UINT64_MAX - 3, bytes, sizeof bytes), 0);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_page_that_has_gone_since_the_last_sample_fails_to_read, 0, 2);
}
