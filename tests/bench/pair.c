/* Prints the nanoseconds of an mmap and munmap pair next to live code: straight through libc, and through
 * whatever is preloaded. Both are timed in one process, in alternating batches, and the best batch counts. */
#include "tests/support/toy.h"

#include <dlfcn.h>
#include <stdio.h>

enum { BATCH = 2000, ROUNDS = 300 };

static double time_batch(__typeof__(mmap) *map, __typeof__(munmap) *unmap)
{
    size_t page = toy_page();
    uint64_t start = toy_now();
    for (int i = 0; i < BATCH; i++)
        MUST(unmap(map(NULL, page, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), page) == 0);
    return (double)(toy_now() - start) / BATCH;
}

int main(void)
{
    void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    MUST(libc);
    __typeof__(mmap) *maps[] = {dlsym(libc, "mmap"), mmap};
    __typeof__(munmap) *unmaps[] = {dlsym(libc, "munmap"), munmap};
    toy_once(1);
    double best[] = {1e9, 1e9};
    for (int round = 0; round < 2 * ROUNDS; round++) {
        double time = time_batch(maps[round % 2], unmaps[round % 2]);
        best[round % 2] = time < best[round % 2] ? time : best[round % 2];
    }
    printf("%.1f\n%.1f\n", best[0], best[1]);
    return 0;
}
