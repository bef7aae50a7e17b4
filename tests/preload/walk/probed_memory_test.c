#include "preload/sampler/outbox.h"
#include "preload/walk/probed_memory.h"
#include "preload/walk/removals.h"
#include "tests/support/unit.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* Enough pages to be probed in one batch. */
enum { PAGES = 64, FLIPS = 20 };

static bool may_read_self = true;

bool outbox_may_read_self(void)
{
    return may_read_self;
}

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
    may_read_self = _i;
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
    probed_memory_close(&memory);
}

static atomic_int flips;

static void *flip(void *page)
{
    for (; flips < FLIPS; flips++) {
        int ticket = removal_begin((struct range){(uintptr_t)page, (uintptr_t)page + 1});
        mprotect(page, 1, PROT_NONE);
        removal_end(ticket);
        sched_yield();
        mprotect(page, 1, PROT_READ);
        sched_yield();
    }
    return NULL;
}

START_TEST(a_page_stays_readable_until_the_walk_that_probed_it_ends)
{
    static struct likely_pages likely;
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t flipper;
    pthread_create(&flipper, NULL, flip, page);
    for (char byte; flips < FLIPS; sched_yield()) {
        struct probed_memory memory;
        probed_memory_open(&memory, &likely, getpid());
        if (target_read(&memory.target, (uintptr_t)page, &byte, 1)) {
            sched_yield();
            ck_assert(target_read(&memory.target, (uintptr_t)page, &byte, 1));
        }
        probed_memory_close(&memory);
    }
    pthread_join(flipper, NULL);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_page_that_has_gone_since_the_last_sample_fails_to_read, 0, 2);
    tcase_add_test(tests, a_page_stays_readable_until_the_walk_that_probed_it_ends);
}
