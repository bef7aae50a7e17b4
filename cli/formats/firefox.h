/* The Firefox Profiler's processed format, version 60, which its later releases upgrade. */
#pragma once

#include "cli/profile/tracks.h"

void firefox_write(FILE *out, const struct profile *profile, const struct tracks *tracks);
