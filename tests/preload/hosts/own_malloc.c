/* A host whose malloc calls mmap under its lock. To enter it again from a hook would be a deadlock,
 * which here is an error. Its memory may be executable, as that of some collectors is. */
#include "tests/preload/hosts/host.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

enum { HEADER = 64 };

static atomic_int owner;
static int protection = RW;

static void lock(void)
{
    MUST(owner != gettid());
    for (int nobody = 0; !atomic_compare_exchange_weak(&owner, &nobody, gettid()); nobody = 0)
        sched_yield();
}

static size_t *size_of(void *block)
{
    return (size_t *)((char *)block - HEADER);
}

static void *allocate(size_t size)
{
    lock();
    uint8_t *block = toy_map(size + HEADER, protection) + HEADER;
    *size_of(block) = size;
    owner = 0;
    return block;
}

EXPORT void *malloc(size_t size)
{
    return allocate(size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    return allocate(count * size);
}

EXPORT void free(void *block)
{
    if (!block)
        return;
    lock();
    MUST(munmap(size_of(block), *size_of(block) + HEADER) == 0);
    owner = 0;
}

EXPORT void *realloc(void *block, size_t size)
{
    void *larger = allocate(size);
    if (block)
        memcpy(larger, block, size < *size_of(block) ? size : *size_of(block));
    free(block);
    return larger;
}

static void plain_heap(void)
{
    host_go_on(host_begin());
}

static void executable_heap(void)
{
    protection = RWX;
    for (unsigned id = 1; id <= 20; id++) {
        uint8_t *block = malloc(TOY_SLOT);
        toy_run(toy_write(block, id), 2);
        if (id % 2)
            free(block);
    } /* NOLINT(clang-analyzer-unix.Malloc): half of the code stays */
}

SCENARIO_MAIN(PLAY(plain_heap), PLAY(executable_heap))
