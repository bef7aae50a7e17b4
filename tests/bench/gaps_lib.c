/* Spins on the clock, and prints the percentage of its time that interrupts and signals take from it. */
#include "basics.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A shorter gap is the clock's own cost, and a longer one is another process's turn. */
enum { SHORTEST_GAP = 400, LONGEST_GAP = 80000, WINDOW = 20000000, WINDOWS = 60 };

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

__attribute__((visibility("default"))) void plugin(void)
{
    int lost[WINDOWS] = {0};
    for (int window = 0; window < WINDOWS; window++)
        for (uint64_t run = 0, last = now(); run < WINDOW;) {
            uint64_t gap = now() - last;
            last += gap;
            run += gap < SHORTEST_GAP ? gap : 0;
            lost[window] += gap >= SHORTEST_GAP && gap < LONGEST_GAP ? (int)gap : 0;
        }
    /* The lower quartile has little of the neighbours' noise. */
    qsort(lost, WINDOWS, sizeof *lost, compare);
    int quartile = lost[WINDOWS / 4];
    printf("%f\n", 100.0 * quartile / WINDOW);
    fflush(stdout);
}
