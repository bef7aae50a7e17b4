/* The parts that follow the life of the process beside the watcher: the sources of names and the
 * sampler. "The engine" is whichever thread runs scans: the worker, or at exit a host's thread if
 * there is no worker. Only one does at a time. Any member may be NULL. */
#pragma once

#include "basics.h"

struct part {
    /* In the library's constructor, in every process. It must cost next to nothing. */
    void (*load)(void);
    /* In a hook that made memory executable, maybe in a signal handler: whether to call `code_mapped`.
     * `caller` is the hook's return address. */
    bool (*heeds)(uint64_t caller);
    /* In that hook, after the call went through, if malloc and dlsym are safe. Called for a thread's first
     * 256 such calls and for every 64th after them: be quick. */
    void (*code_mapped)(uint64_t caller);
    /* On the engine if that is in the host, in each scan, and with `last` before exit or exec. There is one
     * at least every 200 ms, or every 2 s while the host touches no new page. The worker has descriptors of
     * its own and blocks all signals, and so would a thread that it started. */
    void (*poll)(uint64_t now, bool last);
    /* In a fork child, on its only thread, before fork returns. The engine was idle at the fork. */
    void (*forked)(void);
};

/* preload/runtimes.c and preload/sampler/ define these. */
extern const struct part names_part, sampler_part;

/* Says that malloc is safe here, on a host's thread: a start that had to wait happens now. */
void engine_safe_moment(void);

/* Has the engine scan soon. Safe in a signal handler. */
void engine_nudge(void);

/* Whether this thread is the worker, or is in the act of starting it. Safe in a hook. */
bool engine_owns_thread(void);

/* These call each part in turn. The third does nothing in a signal handler. */
void parts_load(void);
void parts_forked(void);
void parts_code_mapped(uint64_t caller);
void parts_poll(uint64_t now, bool last);
