/* The native functions and the strings that generated code refers to.
 * This is the only part of the scanner that looks beyond a function's own bytes. */
#pragma once

#include "listing.h"

enum { DEAD_END_BITS = 11 };

/* Addresses that led to no function and no string, kept because reading the host costs a system call.
 * What did lead to one is looked up each time: the address may have been reused. Starts zeroed. */
struct dead_ends {
    uint64_t addresses[1 << DEAD_END_BITS];
};

/* These keep a name readable in a profile. */
enum { MOST_CALLEES = 3, LONGEST_CALLEE = 40, LONGEST_STRING = 32 };

/* All are printable ASCII, with nothing that has a meaning in a name or in a folded stack. */
struct references {
    char callees[MOST_CALLEES][LONGEST_CALLEE + 1];
    size_t callee_count;
    char string[LONGEST_STRING + 1];
};

/* Finds the first of them, in the order of the steps. */
void references_find(const struct listing *listing, struct dead_ends *dead_ends,
                     const struct surroundings *around, struct references *out);
