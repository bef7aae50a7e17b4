/* speedscope's file format: a sampled profile for each thread. */
#pragma once

#include "cli/profile/tracks.h"

void speedscope_write(FILE *out, const struct profile *profile, const struct tracks *tracks);
