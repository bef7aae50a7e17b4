/* Follows the host's executable memory, and feeds the tracker each page that has changed. */
#pragma once

#include "preload/engine/event.h"
#include "tracker.h"

struct watcher_sink {
    /* Memory that may hold code has been found, with no hook's help. */
    void (*found)(void);
    /* A file called jit-*.dump is mapped as perf's marker. */
    void (*marker)(const char *path);
    /* As output_hidden. */
    void (*hidden)(struct range range, uint64_t stamp, uint64_t cpu);
    /* The memory is going. */
    void (*gone)(struct range range);
};

/* What the tracker made of the pages fed since the last watcher_take_yield. */
struct yield {
    size_t pages, new_code_pages, claimed_bytes;
    enum change most;
};

struct watcher;

struct watcher *watcher_open(struct tracker *tracker, struct watcher_sink sink);

/* Takes an event about memory; ignores the others. */
void watcher_handle(struct watcher *watcher, const struct event *event);

/* Asks the kernel for code memory that no hook saw, if that is `needed` or it is time. `host_cpu` is as
 * for watcher_look. */
void watcher_survey(struct watcher *watcher, uint64_t host_cpu, bool needed);

/* Reads the pages that are likely to have changed. `host_cpu` is the CPU time that the host has used since
 * the last look, a share of which goes to the unlikely ones. Returns whether some had to wait. */
bool watcher_look(struct watcher *watcher, uint64_t host_cpu);

/* Stands in for a look, and returns true, if it is certain that one would find nothing. It costs one cheap
 * system call. */
bool watcher_is_still(struct watcher *watcher);

/* Reads every page in `range` that may have changed, but spends at most `patience` on those that
 * have held no code. */
void watcher_look_closely(struct watcher *watcher, struct range range, uint64_t patience);

/* Feeds the tracker the code of a claim: `code.bytes`, as they were at `stamp`, or if that is NULL what
 * is there now. Returns false if that cannot be read. */
bool watcher_feed(struct watcher *watcher, struct code code, uint64_t stamp);

/* Stops looking at the whole pages in `range`, until watcher_feed brings code there. */
void watcher_ignore(struct watcher *watcher, struct range range);

/* Claims will come for all code that runs in the mapping at `address`. Other code that is rewritten there is
 * a compiler's draft, and is read only once a second. */
void watcher_expect_claims(struct watcher *watcher, uint64_t address);

struct yield watcher_take_yield(struct watcher *watcher);

/* Who made the memory at `address` executable: a return address, or 0. */
uint64_t watcher_maker(const struct watcher *watcher, uint64_t address);

/* The name, without its folder, of the file that is mapped at `address`, or "". Valid until the next call. */
const char *watcher_file_name(struct watcher *watcher, uint64_t address);

/* Around the life of our descriptors. Only the worker's are worth a userfaultfd. */
void watcher_acquire(struct watcher *watcher, bool lasting);
void watcher_release(struct watcher *watcher);

/* In a fork child, on its only thread. Has perf see the writable code memory as the child's own, so that
 * it looks in the child's map for what the child writes there. */
void watcher_announce(struct watcher *watcher);
