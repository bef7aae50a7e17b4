/* Before V8 14, Maglev makes no position table. But each call and each check in its code is a point of
 * deoptimization, for which it records a position. This makes a table from those. Pure. */
#pragma once

#include "basics.h"

struct v8_deopt_points {
    struct code instructions;
    struct code safepoints;  /* what follows the instructions; it may reach further than the table */
    struct code relocations; /* written from the end backwards */
    uint32_t exits;          /* the offset of the calls that checks jump to */
    uint32_t check_count;
};

/* Writes a position table with `flag_bits`, and returns its size. That is 0 unless all parts fit together. */
size_t v8_deopt_points_tabulate(const struct v8_deopt_points *points, unsigned flag_bits, uint8_t *out,
                                size_t room);
