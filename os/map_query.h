/* Questions about single mappings. Linux 6.11 answers each in a microsecond; before that, a refresh reads
 * all of its maps, which takes a millisecond in a large process. For the engine only. */
#pragma once

#include "os/maps.h"

#include <limits.h>

/* Starts zeroed. */
struct map_query {
    struct file *file;
    bool is_foreign; /* `file` was given, and is another process's */
    bool from_text;
    struct maps text;
    char path[PATH_MAX];
};

/* Makes the answers at least as new as this call. Returns 0, or why there will be none. */
int map_query_refresh(struct map_query *query);

/* Finds the first mapping that ends after `address` and has all bits of `prot`. Its path is valid until
 * the next call. */
bool map_query_find(struct map_query *query, uint64_t address, int prot, struct mapping *mapping);

void map_query_close(struct map_query *query);
