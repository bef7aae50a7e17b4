/* pprof's profile.proto, gzipped. */
#pragma once

#include "cli/profile/shape.h"

/* A scraper gets no command line, which may hold secrets, and no pids, each of which would be a series. */
enum pprof_use { PPROF_FOR_FILE, PPROF_FOR_SCRAPER };

/* `paths` are split by thread: each sample carries its process and thread as labels. */
void pprof_write(FILE *out, const struct profile *profile, const struct paths *paths, enum pprof_use use);
