/* A sampler, as `jitspy record` sees it. Both sample the time that threads spend in user mode. */
#pragma once

#include "cli/record/collector.h"

#include <poll.h>
#include <sys/types.h>

struct source {
    const struct source_kind *kind;
    uint64_t period;                       /* may be longer than was asked for */
    uint64_t timers;                       /* how many threads the built-in sampler has given one */
    struct waits VEC(struct pollfd) waits; /* readable when a drain is urgent */
};

struct source_kind {
    const char *name;
    /* Returns 0, or a negative errno value if this sampler cannot work here. */
    int (*check)(void);
    /* Before the command is started, so it may set variables for it. Returns NULL and sets errno. */
    struct source *(*open)(uint64_t period);
    /* `command` has been forked and waits to exec. Samples are wanted between the stamps in `window`. */
    int (*attach)(struct source *source, pid_t command, struct range window);
    void (*drain)(struct source *source, struct collector *collector);
    /* Stops sampling, says what was lost and why, and returns how many samples that was. */
    uint64_t (*close)(struct source *source);
};

extern const struct source_kind builtin_source, perf_source;

/* The longest that a drain may wait. */
#define DRAIN_INTERVAL (100 * MILLISECOND)

/* The built-in sampler takes no more than a sample for each tick of the kernel's clock. */
uint64_t builtin_shortest_period(void);
