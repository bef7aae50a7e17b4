/* A map from disjoint address ranges to names, where a later name covers the earlier. A zeroed one is empty.
 */
#pragma once

#include "name.h"
#include "rangemap.h"

struct namemap {
    struct rangemap ranges; /* to offsets in `names` */
    struct bytes names;
    size_t name_count; /* in `names`, also those that no range has any more */
};

/* Copies `name`, which is not one of the map's own: those are no longer valid. Returns 0 or -ENOMEM. */
int namemap_assign(struct namemap *map, struct range range, struct text name);

/* The first name in `within`, or NULL. Sets `range` to all that the name covers around that place. */
const char *namemap_within(const struct namemap *map, struct range within, struct range *range);

void namemap_erase(struct namemap *map, struct range range);
void namemap_free(struct namemap *map);
