/* The host's code memory as we know it, and which of its pages deserve to be read. Nothing here reads one. */
#pragma once

#include "capture/watcher/pages.h"
#include "capture/watcher/regions.h"
#include "capture/watcher/watcher.h"

/* Set the first four members, and zero the others. */
struct code_memory {
    struct target *target;
    struct ring *ring;
    const struct settings *settings;
    struct watcher_sink sink;
    struct regions regions;
    struct rangemap chunks;
    bool is_tracking;
};

/* Marks as suspect the pages of `region` that the kernel says are written or newly resident.
 * Unless `full`, a large region is searched near its known pages only. Returns the region's new state. */
unsigned sweep_region(struct code_memory *memory, struct region region, bool full);

/* Notes that nothing in `range` but its suspect pages had changed by `now`. */
void sweep_note_done(struct code_memory *memory, struct range range, uint64_t now);

/* Arms `range`, which is tracked. That comes before a read: a write during it then shows at the next scan.
 * A page that is read unarmed shows there in any case. */
void sweep_arm(struct code_memory *memory, struct range range);

/* Goes on without userfaultfd: in `range`, or everywhere. */
void sweep_untrack(struct code_memory *memory, struct range range);
void sweep_stop_tracking(struct code_memory *memory);

/* Marks `range` as suspect, making its chunks. It had not changed by the `since` of its region. */
void sweep_suspect(struct code_memory *memory, struct range range);
/* The same for only those pages that were not known to be resident. */
void sweep_resident(struct code_memory *memory, struct range pages);

/* The memory is gone. */
void code_memory_forget(struct code_memory *memory, struct range range);
/* Tells the sink, if perf saw a mapping event for `region` that hides our records. */
void code_memory_report_hidden(struct code_memory *memory, struct region region, uint64_t stamp,
                               uint64_t cpu);
