/* Reads the host's pages, and feeds the tracker those that differ. */
#pragma once

#include "capture/watcher/sweep.h"

enum { READ_BATCH_PAGES = 16 };

/* Set the first two members, and zero the others. */
struct page_reader {
    struct code_memory *memory;
    struct tracker *tracker;
    struct yield yield;
    size_t put_off;  /* counts the reads that gave way to a change */
    bool scan_again; /* a read has made more pages suspect */
    uint8_t batch[READ_BATCH_PAGES * TRACKER_PAGE];
};

/* Unless `forced`, it leaves suspect what the host may be in the middle of replacing. */
void read_slice(struct page_reader *reader, struct region region, struct slice slice, bool forced);

/* Feeds a copy of whole pages, made at `stamp`. */
void read_copy(struct page_reader *reader, struct code copy, uint64_t stamp);

/* As watcher_feed. */
bool read_reported(struct page_reader *reader, struct code code, uint64_t stamp);
