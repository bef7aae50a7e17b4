/* Spaces out a job whose cost grows with the process, so that it takes a fixed share of a core. */
#pragma once

#include "os/sys.h"

#include <time.h>

static inline uint64_t pace_begin(void)
{
    return sys_clock(CLOCK_THREAD_CPUTIME_ID);
}

/* Returns the earliest stamp for the next run. */
static inline uint64_t pace_end(uint64_t begun)
{
    const uint64_t rest_for_each_unit_of_work = 1000; /* a tenth of the library's budget of 1% */
    return sys_now() + (MAX(pace_begin(), begun) - begun) * rest_for_each_unit_of_work;
}
