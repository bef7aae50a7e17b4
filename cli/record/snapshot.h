/* The built-in sampler gets no word of single mappings. What has changed is found by comparing lists of them.
 */
#pragma once

#include "os/maps.h"
#include "rangemap.h"

struct program_image;

struct snapshot {
    struct rangemap
        known;      /* the last list, to a hash of each mapping's file and position, or 0 for no file */
    uint64_t since; /* what the next list adds was not sampled before this stamp */
    uint64_t due;
    bool taken, is_stale; /* there was a list; there were samples after it */
    bool expects_change;  /* a library was loaded at `since` */
    bool has_unloaded;    /* since the last list */
};

/* Queues the mappings that are new in the process, if there were samples since the last list. With
 * `if_due`, no more often than is cheap. */
void snapshot_refresh(struct program_image *image, bool if_due);

/* The same for a list that the host has sent at `stamp`. */
void snapshot_take_message(struct program_image *image, uint64_t stamp, const uint8_t *bytes, size_t size);

/* The process waits at `stamp`, before it loads or unloads a library. */
void snapshot_before_change(struct program_image *image, uint64_t stamp, bool is_loading);

void snapshot_free(struct snapshot *snapshot);
