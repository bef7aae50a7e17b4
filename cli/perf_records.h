/* The kernel's perf records, as a ring buffer and a perf.data file hold them. */
#pragma once

#include "basics.h"

#include <linux/perf_event.h>

struct perf_mmap {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t address, size, offset;
    char path[];
};

struct perf_mmap2 {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t address, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct perf_comm {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

/* Of a fork or an exit. */
struct perf_task {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
};

struct perf_lost {
    struct perf_event_header header;
    uint64_t id, count;
};
