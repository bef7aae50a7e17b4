/* Which of a file's C++ functions share a name, and so need their parameters to be told apart. */
#pragma once

#include "cli/symbols/routine.h"
#include "hashmap.h"

/* A zeroed one is ready. It is filled at the first question about a C++ function. */
struct overloads {
    struct hashmap groups; /* from a hash of the start of a symbol to its first member, plus 1 */
    struct overload_member *members;
};

/* Another of `routines` with the name of `routine` but another signature, or NULL. */
const struct routine *overloads_find(struct overloads *overloads, const struct routines *routines,
                                     const struct routine *routine);

void overloads_free(struct overloads *overloads);
