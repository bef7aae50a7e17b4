/* Stamps as counts of the processor's cycle counter, for JITDUMP_USE_ARCH_TIMESTAMP. */
#pragma once

#include "vec.h"

/* From `stamp` on, the counter is taken to run at `rate` from `count`. */
struct cycles_anchor {
    uint64_t stamp, count;
    double rate;
};

/* A zeroed one is ready. */
struct cycles VEC(struct cycles_anchor);

/* The counter, or 0 on a machine that has none which perf knows. */
uint64_t cycles_read(void);

/* Converts a stamp that is not in the future. The same stamp always gives the same count, which a record
 * that replaces another depends on. */
uint64_t cycles_at(struct cycles *cycles, uint64_t stamp);
