/* Gets at the file behind another process's mapping, with no privilege. */
#pragma once

#include "cli/record/hosts.h"

/* Process `pid` is about to load what it calls `path`, and may delete it before we see the mapping. */
void file_search_expect(uint32_t pid, const char *path);

/* Opens the very file that process `pid` had mapped at `stamp`. Returns -1 if there is no way to it. */
int file_search(struct hosts *hosts, uint32_t pid, const struct mapping *mapping, uint64_t stamp);

/* The last resort: an ELF file put together from the process's memory, with the exported symbols and the
 * unwind tables. Returns a descriptor, or -1. */
int file_rebuild(struct hosts *hosts, uint32_t pid, const struct mapping *mapping);

/* Returns -1 for anything but a regular file: opening a device may have effects. */
int file_open_regular(const char *path);
