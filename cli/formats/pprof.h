/* pprof's profile.proto, gzipped. */
#pragma once

#include "cli/profile/shape.h"

/* `paths` are split by thread: each sample carries its process and thread as labels. */
void pprof_write(FILE *out, const struct profile *profile, const struct paths *paths);
