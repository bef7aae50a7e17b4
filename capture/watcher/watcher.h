/* Follows the host's executable memory, and feeds the tracker each page that has changed. */
#pragma once

#include "capture/ring.h"
#include "os/settings.h"
#include "os/target.h"
#include "tracker.h"

struct watcher_sink {
    void *context;
    /* Memory that may hold code has been found, with no hook's help. */
    void (*found)(void *context);
    /* A file called jit-*.dump is mapped as perf's marker. */
    void (*marker)(void *context, const char *path);
    /* As output_hidden. */
    void (*hidden)(void *context, struct range range, uint64_t stamp, uint64_t cpu);
    /* The memory is going. */
    void (*gone)(void *context, struct range range);
};

/* What the tracker made of the pages fed since the last watcher_take_yield. */
struct yield {
    size_t pages, new_code_pages, reported_bytes;
    enum change most;
};

struct watcher;

/* All of it must outlive the watcher. */
struct watcher_setup {
    struct target *target;
    struct ring *ring;
    const struct settings *settings;
    struct tracker *tracker;
    struct watcher_sink sink;
    bool defers; /* samples will tell which code is in use, through watcher_want */
};

/* Returns NULL when memory is short. */
struct watcher *watcher_open(const struct watcher_setup *setup);
void watcher_close(struct watcher *watcher);

/* Gives a new watcher the regions of its process's parent, which forked at `stamp`, and feeds its tracker the
 * parent's code. */
void watcher_inherit(struct watcher *child, const struct watcher *parent, uint64_t stamp);

/* Takes an event about memory; ignores the others. */
void watcher_handle(struct watcher *watcher, const struct event *event);

/* Asks the kernel for code memory that no hook saw, if that is `needed` or it is time. `host_cpu` is as
 * for watcher_scan. */
void watcher_rescan_mappings(struct watcher *watcher, uint64_t host_cpu, bool needed);

/* Reads the pages that are likely to have changed. `host_cpu` is the CPU time that the host has used since
 * the last scan, a share of which goes to the unlikely ones. Returns whether some had to wait. */
bool watcher_scan(struct watcher *watcher, uint64_t host_cpu);

/* Stands in for a scan, and returns true, if it is certain that one would find nothing. It costs one cheap
 * system call. */
bool watcher_is_still(struct watcher *watcher);

/* Reads every page in `range` that may have changed, but spends at most `timeout` on those that
 * have held no code. */
void watcher_scan_closely(struct watcher *watcher, struct range range, uint64_t timeout, bool with_deferred);

/* Reads the pages around `address` that were deferred: code that came in bulk, most of which never runs. */
void watcher_want(struct watcher *watcher, uint64_t address);
bool watcher_has_deferred(const struct watcher *watcher);

/* Feeds the tracker the code of a report: `code.bytes`, as they were at `stamp`, or if that is NULL what
 * is there now. Returns false if that cannot be read. */
bool watcher_feed(struct watcher *watcher, struct code code, uint64_t stamp);

/* Stops looking at the whole pages in `range`, until watcher_feed brings code there. */
void watcher_ignore(struct watcher *watcher, struct range range);

/* Reports will come for all code that runs in the mapping at `address`. Other code that is rewritten there is
 * a compiler's draft, and is read only once a second. */
void watcher_expect_reports(struct watcher *watcher, uint64_t address);

struct yield watcher_take_yield(struct watcher *watcher);

/* Who made the memory at `address` executable: a return address, or 0. */
uint64_t watcher_generator(const struct watcher *watcher, uint64_t address);

/* The name, without its folder, of the file that is mapped at `address`, or "". Valid until the next call. */
const char *watcher_file_name(struct watcher *watcher, uint64_t address);

/* Around the life of our descriptors. Only lasting ones are worth a userfaultfd. */
void watcher_start_tracking(struct watcher *watcher);
void watcher_stop_tracking(struct watcher *watcher);

/* Whether memory in `range` may hold generated code, and the smallest range around all that may. */
bool watcher_has_region(const struct watcher *watcher, struct range range);
struct range watcher_span(const struct watcher *watcher);
