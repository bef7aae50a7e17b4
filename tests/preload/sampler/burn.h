/* Work with a name, for the programs that the samplers are tested on. */
#pragma once

#include <stdint.h>
#include <time.h>

/* Keeps a function out of its callers, and under its own name. */
#define NAMED __attribute__((noinline, used))

static inline uint64_t thread_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Spins in the calling function for that much of the thread's CPU time. */
__attribute__((always_inline)) static inline void spin(unsigned milliseconds)
{
    for (uint64_t end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        for (volatile unsigned i = 0; i < 100000; i++)
            ;
}
