/* The files of JITSPY_HINTS, followed as they grow. */
#pragma once

#include "capture/output/waiting_hints.h"
#include "learned.h"

struct learned_file {
    struct learned learned;
    const struct hint_file *file;
};

const char *learned_file_path(const struct learned_file *learned);

/* Set the first two members, and zero the others. */
struct followed_hints {
    struct records *records;
    struct waiting_hints *addresses;
    struct hint_file_list VEC(struct hint_file *) files;
    struct hints *shapes; /* NULL until there is one */
    struct learned_files VEC(struct learned_file) learned;
    uint64_t learned_version; /* counts their changes */
    bool shapes_changed;
    bool has_new_shapes; /* and the files are read to their ends. For the caller to clear. */
};

/* Opens the files. In a fork child, those with %p in their path are other files now. */
void followed_hints_start(struct followed_hints *hints);
void followed_hints_free(struct followed_hints *hints);

/* Reads what is new, and applies address hints. Returns when to call again at the latest, or NEVER. */
uint64_t followed_hints_poll(struct followed_hints *hints, uint64_t now, bool final);
