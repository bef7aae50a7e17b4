/* A function's name, from what its code does. */
#pragma once

#include "references.h"

/* Appends the name, with a NUL behind it that `count` leaves out. With no `listing` it is the fingerprint and
 * the `origin` alone, which may be NULL too. Returns 0 or -ENOMEM. */
int describe(uint64_t fingerprint, const struct listing *listing, const struct references *references,
             const char *origin, struct bytes *out);
