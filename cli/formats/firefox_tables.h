/* The tables that all threads of a Firefox profile share, and its categories. */
#pragma once

#include "cli/formats/json.h"
#include "cli/profile/tracks.h"

void firefox_put_categories(yajl_gen json, const struct profile *profile);

/* Returns the row of each of the profile's stacks, which the caller frees. */
uint32_t *firefox_put_shared(yajl_gen json, const struct profile *profile, const struct tracks *tracks);
