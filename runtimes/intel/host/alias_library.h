/* A library made in memory, with no code: its symbols stand for functions of ours. Names as common as
 * "Initialize" cannot be exported from a preloaded library, where they would replace the host's own. */
#pragma once

#include "basics.h"

struct alias {
    const char *name;
    uint64_t address;
};

/* Loads it with RTLD_LOCAL, unless that is done, so that dlopen(`name`) finds it. It takes up to four
 * aliases, with names of 127 bytes in all. On a host's thread, where dlopen is safe. Returns 0 or a negative
 * errno value. */
int alias_library_load(const char *name, const struct alias *aliases, size_t count);
