/* Work with a name, for the programs that the samplers are tested on. */
#pragma once

#include <stdint.h>
#include <time.h>

/* Keeps a function out of its callers, and under its own name. */
#define NAMED __attribute__((noinline, used))

static inline uint64_t thread_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Spins in the calling function for that much of the thread's CPU time. */
__attribute__((always_inline)) static inline void spin(unsigned milliseconds)
{
    for (uint64_t end = thread_microseconds() + milliseconds * UINT64_C(1000); thread_microseconds() < end;)
        for (volatile unsigned i = 0; i < 100000; i++)
            ;
}
