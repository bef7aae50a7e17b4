/* Holds the regions against the kernel's list of mappings, for what no hook saw. */
#include "capture/watcher/rescan.h"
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
static bool hooks_are_quiet(const struct mapping_rescan *rescan)
{
    return ring_changes(rescan->memory->ring) == rescan->changes &&
           ring_threat(rescan->memory->ring, ALL_ADDRESSES) == THREAT_NONE &&
           (rescan->changes % 2 == 0 ||
            target_now(rescan->memory->target) > rescan->changes_since + ABANDONED);
}

static bool add_unhooked(struct mapping_rescan *rescan, struct mapping mapping)
{
    struct range rest = mapping.range, gap;
    if (!regions_next_gap(&rescan->memory->regions, &rest, &gap))
        return true;
    if (regions_is_marker(mapping.path))
        rescan->memory->sink.marker(rescan->memory->sink.context, mapping.path);
    unsigned state = regions_classify(rescan->memory->target, mapping);
    if (state == REGION_NONE || regions_is_stack(rescan->memory->target, mapping))
        return true;
    if (!hooks_are_quiet(rescan))
        return false;
    rescan->memory->sink.found(rescan->memory->sink.context);
    do {
        log_debug("found code memory at %lx-%lx with no hook", gap.start, gap.end);
        struct region region = {gap, state | REGION_UNHOOKED | REGION_UNSEEN};
        ring_tell_found(rescan->memory->ring, gap);
        regions_add(&rescan->memory->regions, region, rescan->completed, 0);
        code_memory_report_hidden(rescan->memory, region, target_now(rescan->memory->target),
                                  target_clock(rescan->memory->target, TARGET_CPU_TIME));
    } while (regions_next_gap(&rescan->memory->regions, &rest, &gap));
    return true;
}

/* Corrects the front of `region`, and says in `rest` where to go on. */
static bool correct(struct mapping_rescan *rescan, struct region region, struct range *rest)
{
    struct mapping mapping;
    /* There is always a mapping above code, the stack: no answer is a failure. */
    if (!target_find_mapping(rescan->memory->target, region.range.start, 0, &mapping))
        return true;
    bool mapped = mapping.range.start <= region.range.start;
    int prot = mapped ? mapping.prot : PROT_NONE;
    rest->start = region.range.end = MIN(region.range.end, mapped ? mapping.range.end : mapping.range.start);
    if (prot != PROT_NONE &&
        ((region.state & REGION_PROT) == (unsigned)prot || !((region.state | prot) & PROT_EXEC)))
        return true;
    if (!hooks_are_quiet(rescan))
        return false;
    if (prot == PROT_NONE)
        code_memory_forget(rescan->memory, region.range);
    else /* Memory that flips with no hook stays executable to us, or we would only see it by luck. */
        regions_change(&rescan->memory->regions, region.range, REGION_PROT,
                       prot | PROT_EXEC | REGION_UNHOOKED);
    return true;
}

/* Returns false if a hook came between. */
static bool compare_all(struct mapping_rescan *rescan)
{
    struct range rest = ALL_ADDRESSES;
    for (struct region region; regions_next(&rescan->memory->regions, &rest, &region);)
        if (!correct(rescan, region, &rest))
            return false;
    for (struct mapping mapping = {0};
         target_find_mapping(rescan->memory->target, mapping.range.end, PROT_EXEC, &mapping);)
        if (!add_unhooked(rescan, mapping))
            return false;
    return true;
}

static bool is_due(const struct mapping_rescan *rescan, uint64_t now)
{
    bool unhooked = !rescan->memory->regions.state.count && rescan->memory->settings->start == START_NOW;
    rangemap_each (entry, &rescan->memory->regions.state, ALL_ADDRESSES)
        unhooked |= (entry->number & REGION_UNHOOKED) != 0;
    return rescan->host_cpu >= rescan->cost * (unhooked ? OF_HOST_CPU_UNHOOKED : OF_HOST_CPU) ||
           now - rescan->attempted >= rescan->cost * (unhooked ? OF_CLOCK_UNHOOKED : OF_CLOCK);
}

void rescan_mappings(struct mapping_rescan *rescan, uint64_t host_cpu, bool needed)
{
    uint64_t now = target_now(rescan->memory->target), changes = ring_changes(rescan->memory->ring);
    rescan->host_cpu += host_cpu;
    rescan->owed |= atomic_exchange(&rescan->memory->ring->doubt, false) || needed;
    if (rescan->changes != changes) {
        rescan->changes = changes;
        rescan->changes_since = now;
    }
    if (!(rescan->owed || is_due(rescan, now)) || !hooks_are_quiet(rescan))
        return;
    uint64_t began = target_clock(rescan->memory->target, TARGET_OWN_TIME);
    int error = target_refresh_mappings(rescan->memory->target);
    if (error == -ENOENT && !rescan->attempted)
        log_warn("cannot read the host's mappings in /proc: %E; only code that our hooks see is captured",
                 error);
    if (error || compare_all(rescan)) {
        rescan->completed = error ? rescan->completed : now;
        rescan->owed = false;
    }
    rescan->cost = MAX(target_clock(rescan->memory->target, TARGET_OWN_TIME) - began, 10 * MICROSECOND);
    rescan->attempted = now;
    rescan->host_cpu = 0;
}
