/* A thread of the recorder that follows a family of processes from outside, and samples the threads that no
 * other sampler can: those that wait, and in a process that we have attached to, those that must be stopped.
 */
#pragma once

#include "cli/record/collector.h"
#include "cli/record/outside/family.h"

enum stopping { STOP_NONE, STOP_INTERPRETERS, STOP_ALL };

struct poller_setup {
    uint32_t root;
    struct range window;                   /* the stamps between which to sample */
    uint64_t first_period, lasting_period; /* the first is for three seconds */
    bool wants_waits;
    /* The rest is for processes that we have attached to. Each gets an engine in `hosts`. SIGCHLD and SIGTSTP
     * must then be blocked in all threads: the second is let through when no thread is stopped. */
    struct hosts *hosts;
    enum stopping stopping;
    bool has_perf;
};

struct poller;

/* Returns 0, or a negative errno value if this kernel does not show how threads spend their time. */
int poller_check(void);

/* Finds the family as it is now. */
struct poller *poller_open(const struct poller_setup *setup);
/* Until poller_start. */
const struct family *poller_family(const struct poller *poller);
void poller_start(struct poller *poller);

bool poller_has_root(const struct poller *poller);

/* These accept NULL. After the second, one more drain has all. */
void poller_drain(struct poller *poller, struct collector *collector);
void poller_stop(struct poller *poller);
void poller_close(struct poller *poller);
