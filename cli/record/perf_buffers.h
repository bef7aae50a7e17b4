/* The kernel's ring buffers, one for each CPU. They belong to idle events on the recorder itself, so they are
 * had before the command starts, and never hang up when it leaves. */
#pragma once

#include "vec.h"

#include <linux/perf_event.h>
#include <sys/types.h>

struct perf_buffer {
    int cpu, descriptor;
    struct perf_event_mmap_page *page;
};

struct perf_buffers {
    struct perf_buffer_list VEC(struct perf_buffer) list;
    size_t size; /* of each */
};

/* Opens a disabled software event for user mode, on CLOCK_MONOTONIC. Returns it, or a negative errno value.
 */
int perf_open_event(struct perf_event_attr attributes, pid_t pid, int cpu);

/* Returns 0 or a negative errno value, which is -ENOBUFS if no more memory may be locked. */
int perf_buffers_open(struct perf_buffers *buffers);
void perf_buffers_close(struct perf_buffers *buffers);

/* Sends the records of `event`, which is on the same CPU, here. Returns 0 or a negative errno value. */
int perf_buffer_connect(const struct perf_buffer *buffer, int event);

void perf_buffers_drain(struct perf_buffers *buffers,
                        void (*take)(void *context, const struct perf_event_header *record), void *context);
