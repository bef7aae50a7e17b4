/* Holds the regions against the kernel's list of mappings, for what no hook saw. */
#include "capture/watcher/state.h"
#include "os/log.h"

#include <sys/mman.h>

/* A rescan is due after this many times its own cost. */
enum {
    OF_HOST_CPU = 2000,         /* where hooks have seen all the code there is, so far */
    OF_HOST_CPU_UNHOOKED = 400, /* where they have not */
    OF_CLOCK = 20000,           /* even if the host sleeps */
    OF_CLOCK_UNHOOKED = 2000,
};

/* A change that is still going on after this long was left by a longjmp, and will never end. */
#define ABANDONED (2 * SECOND)

/* While a hook is between its event and its call, the kernel may contradict it. So this is asked after
 * each answer of the kernel's, before acting on it. */
static bool hooks_are_quiet(const struct watcher *watcher)
{
    const struct rescan_schedule *rescan = &watcher->rescan;
    return ring_changes(watcher->ring) == rescan->changes &&
           ring_threat(watcher->ring, ALL_ADDRESSES) == THREAT_NONE &&
           (rescan->changes % 2 == 0 || target_now(watcher->target) > rescan->changes_since + ABANDONED);
}

static bool add_unhooked(struct watcher *watcher, struct mapping mapping)
{
    struct range rest = mapping.range, gap;
    if (!regions_next_gap(&watcher->regions, &rest, &gap))
        return true;
    if (regions_is_marker(mapping.path))
        watcher->sink.marker(watcher->sink.context, mapping.path);
    unsigned state = regions_classify(watcher->target, mapping);
    if (state == REGION_NONE || regions_is_stack(watcher->target, mapping))
        return true;
    if (!hooks_are_quiet(watcher))
        return false;
    watcher->sink.found(watcher->sink.context);
    do {
        log_debug("found code memory at %lx-%lx with no hook", gap.start, gap.end);
        struct region region = {gap, state | REGION_UNHOOKED | REGION_UNSEEN};
        ring_tell_found(watcher->ring, gap);
        regions_add(&watcher->regions, region, watcher->rescan.completed, 0);
        watcher_report_hidden(watcher, region, target_now(watcher->target),
                              target_clock(watcher->target, TARGET_CPU_TIME));
    } while (regions_next_gap(&watcher->regions, &rest, &gap));
    return true;
}

/* Corrects the front of `region`, and says in `rest` where to go on. */
static bool correct(struct watcher *watcher, struct region region, struct range *rest)
{
    struct mapping mapping;
    /* There is always a mapping above code, the stack: no answer is a failure. */
    if (!target_find_mapping(watcher->target, region.range.start, 0, &mapping))
        return true;
    bool mapped = mapping.range.start <= region.range.start;
    int prot = mapped ? mapping.prot : PROT_NONE;
    rest->start = region.range.end = MIN(region.range.end, mapped ? mapping.range.end : mapping.range.start);
    if (prot != PROT_NONE &&
        ((region.state & REGION_PROT) == (unsigned)prot || !((region.state | prot) & PROT_EXEC)))
        return true;
    if (!hooks_are_quiet(watcher))
        return false;
    if (prot == PROT_NONE)
        watcher_forget(watcher, region.range);
    else /* Memory that flips with no hook stays executable to us, or we would only see it by luck. */
        regions_change(&watcher->regions, region.range, REGION_PROT, prot | PROT_EXEC | REGION_UNHOOKED);
    return true;
}

/* Returns false if a hook came between. */
static bool compare_all(struct watcher *watcher)
{
    struct range rest = ALL_ADDRESSES;
    for (struct region region; regions_next(&watcher->regions, &rest, &region);)
        if (!correct(watcher, region, &rest))
            return false;
    for (struct mapping mapping = {0};
         target_find_mapping(watcher->target, mapping.range.end, PROT_EXEC, &mapping);)
        if (!add_unhooked(watcher, mapping))
            return false;
    return true;
}

static bool is_due(const struct watcher *watcher, uint64_t now)
{
    const struct rescan_schedule *rescan = &watcher->rescan;
    bool unhooked = !watcher->regions.state.count && watcher->settings->start == START_NOW;
    rangemap_each (entry, &watcher->regions.state, ALL_ADDRESSES)
        unhooked |= (entry->number & REGION_UNHOOKED) != 0;
    return rescan->host_cpu >= rescan->cost * (unhooked ? OF_HOST_CPU_UNHOOKED : OF_HOST_CPU) ||
           now - rescan->attempted >= rescan->cost * (unhooked ? OF_CLOCK_UNHOOKED : OF_CLOCK);
}

void watcher_rescan_mappings(struct watcher *watcher, uint64_t host_cpu, bool needed)
{
    struct rescan_schedule *rescan = &watcher->rescan;
    uint64_t now = target_now(watcher->target), changes = ring_changes(watcher->ring);
    rescan->host_cpu += host_cpu;
    rescan->owed |= atomic_exchange(&watcher->ring->doubt, false) || needed;
    if (rescan->changes != changes) {
        rescan->changes = changes;
        rescan->changes_since = now;
    }
    if (!(rescan->owed || is_due(watcher, now)) || !hooks_are_quiet(watcher))
        return;
    uint64_t began = target_clock(watcher->target, TARGET_OWN_TIME);
    int error = target_refresh_mappings(watcher->target);
    if (error == -ENOENT && !rescan->attempted)
        log_warn("cannot read the host's mappings in /proc: %E; only code that our hooks see is captured",
                 error);
    if (error || compare_all(watcher)) {
        rescan->completed = error ? rescan->completed : now;
        rescan->owed = false;
    }
    rescan->cost = MAX(target_clock(watcher->target, TARGET_OWN_TIME) - began, 10 * MICROSECOND);
    rescan->attempted = now;
    rescan->host_cpu = 0;
}
