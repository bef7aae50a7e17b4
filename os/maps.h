/* A process's maps, parsed. For the engine only. */
#pragma once

#include "vec.h"

struct mapping {
    struct range range;
    int prot; /* PROT_* */
    bool shared;
    uint64_t offset, device, inode;
    const char *path; /* empty for plain anonymous memory */
};

struct maps {
    struct mappings VEC(struct mapping) mappings; /* in address order */
    struct bytes text;                            /* what the paths point into */
};

/* Replaces the contents of `maps`, which starts zeroed. Returns 0 or a negative errno value. */
int maps_read(struct maps *maps);
/* The same from a maps file that is open. Accepts NULL, as an error. */
struct file;
int maps_read_file(struct maps *maps, struct file *file);
/* Finds the first mapping that ends after `address` and has all bits of `prot`. */
bool maps_find(const struct maps *maps, uint64_t address, int prot, struct mapping *mapping);
void maps_free(struct maps *maps);
