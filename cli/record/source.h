/* A sampler, as `jitspy record` sees it. All sample the time that threads spend in user mode. */
#pragma once

#include "cli/record/inbox.h"
#include "cli/record/outside/poller.h"

#include <poll.h>
#include <sys/types.h>

struct source {
    const struct source_kind *kind;
    uint64_t period;                       /* may be longer than was asked for */
    struct range window;                   /* the stamps between which samples are wanted */
    struct inbox *inbox;                   /* for the threads that sample themselves; may be NULL */
    struct poller *poller;                 /* for those that are read from outside; may be NULL */
    struct waits VEC(struct pollfd) waits; /* readable when a drain is urgent */
};

struct source_kind {
    const char *name;
    /* Returns 0, or a negative errno value if this sampler cannot work here. */
    int (*check)(void);
    /* Before the command is started, so it may set variables for it. Returns NULL and sets errno. */
    struct source *(*open)(uint64_t period);
    /* These two are for a sampler that has more than the inbox. `command` has been forked and waits to exec,
     * or is the root of the poller's family. */
    int (*attach)(struct source *source, pid_t command);
    void (*drain)(struct source *source, struct collector *collector);
    /* Frees all but the inbox and the poller, says what was lost and why, and returns how many samples that
     * was. */
    uint64_t (*close)(struct source *source);
    bool follows_tasks; /* it tells of each fork, exec, exit and mapping */
};

extern const struct source_kind builtin_source, perf_source;
/* For a process that runs already. */
extern const struct source_kind attached_perf_source, ptrace_source;

enum sampler { SAMPLER_AUTO, SAMPLER_PERF, SAMPLER_BUILTIN };

/* These return NULL after saying why. */
struct source *source_open(enum sampler sampler, uint64_t period);
struct source *source_open_kind(const struct source_kind *kind, uint64_t period);

/* Returns false after saying why. */
bool source_attach(struct source *source, pid_t command, struct range window);

/* The longest that a drain may wait. */
uint64_t source_interval(const struct source *source);

/* Posts what has come in. Returns a stamp before which all has. */
uint64_t source_drain(struct source *source, struct collector *collector);

struct source_losses {
    uint64_t samples;
    uint64_t time; /* in user mode: theirs, and what threads may have spent before their first tick */
};

/* Stops sampling, and says what was lost and why. */
struct source_losses source_close(struct source *source);
