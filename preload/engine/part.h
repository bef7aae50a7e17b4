/* The parts that follow the life of the process beside the watcher: the sources of names and the
 * sampler. "The engine" is whichever thread runs looks: the worker, or at exit a host's thread if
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
    /* On the engine, in each look, and with `last` before exit or exec. There is one at least every
     * 200 ms, or every 2 s while the host touches no new page. The worker has descriptors of its own and
     * blocks all signals, and so would a thread that it started. */
    void (*poll)(uint64_t now, bool last);
    /* On the engine: whether claims on the code so far are about to come, which makes scanning it a waste. */
    bool (*expects_claims)(void);
    /* In a fork child, on its only thread, before fork returns. The engine was idle at the fork. */
    void (*forked)(void);
};

/* preload/names/ and preload/sampler/ define these. */
extern const struct part names_part, sampler_part;

/* Says that malloc is safe here, on a host's thread: a start that had to wait happens now. */
void engine_safe_moment(void);

/* Has a running worker look soon. Safe in a signal handler. */
void engine_nudge(void);

/* Whether this thread is the worker, or is in the act of starting it. Safe in a hook. */
bool engine_owns_thread(void);

/* The output stage, for a poll to ask whose files are whose. */
struct output_state *engine_output(void);

/* For a poll: whether the host has been seen to open or map a jit-<pid>.dump of its own. */
bool engine_host_has_dump(void);
