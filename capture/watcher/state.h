/* The watcher's state, shared by its files. */
#pragma once

#include "capture/watcher/pages.h"
#include "capture/watcher/regions.h"
#include "capture/watcher/watcher.h"

/* Pages that may or may not be worth reading are read in turn, as credit allows. */
struct lane {
    int64_t credit; /* in nanoseconds of the host's CPU time */
    uint64_t cursor;
};

struct rescan_schedule {
    uint64_t attempted, completed;   /* stamps */
    uint64_t cost, host_cpu;         /* of the last one, and what the host has used since */
    uint64_t changes, changes_since; /* ring_changes(), and since when it has been that */
    bool owed;
};

enum { READ_BATCH_PAGES = 16 };

struct watcher {
    struct target *target;
    struct ring *ring;
    const struct settings *settings;
    struct tracker *tracker;
    struct watcher_sink sink;
    struct regions regions;
    struct rangemap chunks;
    uint64_t mappings_stamp; /* when the target last refreshed them */
    struct rescan_schedule rescan;
    uint64_t next_full_sweep;
    long faults;            /* of the process, before the last look; negative if not known */
    size_t put_off;         /* reads that gave way to a change, in this look */
    uint64_t put_off_since; /* the first of an unbroken series of such looks */
    bool scan_again;        /* a read has made more pages suspect */
    struct lane fresh, cold;
    struct yield yield;
    bool is_tracking, gave_way;
    bool defers; /* leaves code that came in bulk unread until watcher_want */
    uint8_t batch[READ_BATCH_PAGES * TRACKER_PAGE];
};

/* watcher.c: the memory is gone. */
void watcher_forget(struct watcher *watcher, struct range range);

/* Tells the sink, if perf saw a mapping event for `region` that hides our records. */
void watcher_report_hidden(struct watcher *watcher, struct region region, uint64_t stamp, uint64_t cpu);

/* sweep.c: marks as suspect the pages of `region` that the kernel says are written or newly resident.
 * Unless `full`, a large region is searched near its known pages only. Returns the region's new state. */
unsigned sweep_region(struct watcher *watcher, struct region region, bool full);

/* Notes that nothing in `range` but its suspect pages had changed by `now`. */
void sweep_note_done(struct watcher *watcher, struct range range, uint64_t now);

/* Arms `range`, which is tracked. That comes before a read: a write during it then shows at the next look.
 * A page that is read unarmed shows there in any case. */
void sweep_arm(struct watcher *watcher, struct range range);

/* Goes on without userfaultfd: in `range`, or everywhere. */
void sweep_untrack(struct watcher *watcher, struct range range);
void sweep_stop_tracking(struct watcher *watcher);

/* Marks `range` as suspect, making its chunks. It had not changed by the `since` of its region. */
void sweep_suspect(struct watcher *watcher, struct range range);

/* The same for only those pages that were not known to be resident. */
void sweep_resident(struct watcher *watcher, struct range pages);

/* read.c: reads the pages of `slice`, and feeds those that differ. Unless `forced`, it leaves suspect what
 * the host may be in the middle of replacing. */
void read_slice(struct watcher *watcher, struct region region, struct slice slice, bool forced);

/* Feeds a copy of whole pages, made at `stamp`. */
void read_copy(struct watcher *watcher, struct code copy, uint64_t stamp);
