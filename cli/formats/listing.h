/* One function's source text or instructions, with the samples on each line. */
#pragma once

#include "cli/profile/profile.h"

struct listing_request {
    const struct profile *profile;
    uint32_t function;
    bool all; /* leave nothing out */
};

/* They print to stdout, and return false if the recording has nothing to list. */
bool listing_print_source(struct listing_request request);
bool listing_print_code(struct listing_request request);

/* Prints the columns for a share of `whole` and a count of samples, and leaves the colour set for how hot
 * that is. */
void listing_print_share(struct amount amount, uint64_t whole);
