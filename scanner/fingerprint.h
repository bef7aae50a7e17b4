/* The hash of a function's shape. */
#pragma once

#include "listing.h"

/* As function_fingerprint. It leaves `body` in `listing`, which may be NULL. */
uint64_t fingerprint_of(struct listing *listing, struct body body);
