/* Questions about single mappings. Linux 6.11 answers each in a microsecond; before that, a refresh reads
 * all of /proc/self/maps, which takes a millisecond in a large process. For the engine only. */
#pragma once

#include "os/maps.h"

#include <limits.h>

/* Starts zeroed. */
struct atlas {
    struct file *file;
    bool from_text;
    struct maps text;
    char path[PATH_MAX];
};

/* Makes the answers at least as new as this call. Returns 0, or why there will be none. */
int atlas_refresh(struct atlas *atlas);

/* Finds the first mapping that ends after `address` and has all bits of `prot`. Its path is valid until
 * the next call. */
bool atlas_find(struct atlas *atlas, uint64_t address, int prot, struct mapping *mapping);
