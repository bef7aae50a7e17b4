/* The events that the command and its children inherit, and the layout of their samples. */
#pragma once

#include "cli/record/perf_buffers.h"
#include "sample_ring.h"

/* The slow event has this many periods of the main one. It never pauses, so it also tells of tasks and
 * mappings. */
enum { SLOW_PERIODS = 16 };

struct perf_events {
    struct perf_descriptors VEC(int) main, others;
    bool has_count;
};

struct perf_sample {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time, period;
    uint64_t rest[];
};

/* Returns 0 or a negative errno value. */
int perf_events_try(void);

/* Starts sampling `command` at its exec. */
int perf_events_open(struct perf_events *events, const struct perf_buffers *buffers, pid_t command,
                     uint64_t period);
/* Starts sampling a thread that runs already, and those that it will start. */
int perf_events_attach(struct perf_events *events, const struct perf_buffers *buffers, pid_t thread,
                       uint64_t period);
void perf_events_pause(const struct perf_events *events, bool paused);
void perf_events_close(struct perf_events *events);

/* Sets the registers, by their DWARF numbers. Returns the copy of the stack, and whether it has reached the
 * top. */
struct code perf_sample_state(const struct perf_events *events, const struct perf_sample *sample,
                              uint64_t *registers, bool *has_top);
