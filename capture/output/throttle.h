/* Spaces out a job whose cost grows with the process, so that it takes a fixed share of a core. */
#pragma once

#include "os/target.h"

static inline uint64_t throttle_begin(struct target *target)
{
    return target_clock(target, TARGET_OWN_TIME);
}

/* Returns the earliest stamp for the next run. */
static inline uint64_t throttle_end(struct target *target, uint64_t begun)
{
    const uint64_t rest_for_each_unit_of_work = 1000; /* a tenth of the library's budget of 1% */
    return target_now(target) + (MAX(throttle_begin(target), begun) - begun) * rest_for_each_unit_of_work;
}
