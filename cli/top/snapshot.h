/* The rows that `jitspy top` shows of one window. They outlive its profile, so they can stay on the screen.
 */
#pragma once

#include "cli/profile/rows.h"

enum top_table { TOP_FUNCTIONS, TOP_LINES, TOP_THREADS, TOP_TABLES };

struct top_row {
    uint64_t self, total;
    uint32_t tid; /* of a thread */
    char *place, *name;
};

struct top_rows VEC(struct top_row);

/* A zeroed one is empty. */
struct top_snapshot {
    char *command;
    const char *time_name;
    uint64_t weight, duration;
    size_t samples;
    struct top_rows tables[TOP_TABLES];
};

/* Replaces what it held. */
void top_snapshot_take(struct top_snapshot *snapshot, const struct profile *profile);
void top_snapshot_sort(struct top_snapshot *snapshot, enum row_order order);
void top_snapshot_free(struct top_snapshot *snapshot);
