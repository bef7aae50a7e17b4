/* When to scan next: often while code is being generated, seldom when it is not, and within a CPU budget. */
#pragma once

#include "capture/watcher/watcher.h"

/* Starts zeroed. */
struct scan_interval {
    uint64_t last_scan, last_new_code, last_churn;
    struct range last_found;
    int64_t credit; /* CPU time that we may still spend */
};

/* What happened since the last scan. */
struct activity {
    uint64_t own_cpu, host_cpu;
    struct yield yield;
    struct range found; /* from the lowest to the highest function that the tracker reported */
    bool waiting;       /* some code could not be read yet */
};

struct next_scan scan_interval_next(struct scan_interval *interval, uint64_t now, struct activity activity);

/* A scan, the tracker's timeout and the output's must fit in the 250 ms after which code is on disk. The
 * pause is longer than this only while the host is idle; code that turns up then is written at once. */
#define LONGEST_SCAN_INTERVAL (100 * MILLISECOND)
