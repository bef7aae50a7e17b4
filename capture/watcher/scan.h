/* Chooses the pages that a scan reads. Its functions are as watcher.h has them. */
#pragma once

#include "capture/watcher/read.h"

/* Pages that may or may not be worth reading are read in turn, as credit allows. */
struct lane {
    int64_t credit; /* in nanoseconds of the host's CPU time */
    uint64_t cursor;
};

/* Set the first three members, and zero the others. */
struct page_scan {
    struct code_memory *memory;
    struct page_reader *reader;
    bool defers; /* leaves code that came in bulk unread until scan_wanted */
    uint64_t next_full_sweep;
    long faults;            /* of the process, before the last scan; negative if not known */
    uint64_t put_off_since; /* the first of an unbroken series of scans in which a read gave way */
    struct lane fresh, cold;
};

bool scan_likely(struct page_scan *scan, uint64_t host_cpu);
bool scan_is_needless(struct page_scan *scan);
void scan_closely(struct page_scan *scan, struct range range, uint64_t timeout, bool with_deferred);
void scan_wanted(struct page_scan *scan, uint64_t address);
