/* Holds the regions against the kernel's list of mappings, for what no hook saw. */
#include "capture/watcher/state.h"
#include "os/log.h"
#include "os/page_set.h"
#include "os/sys.h"
#include "preload/engine/post.h"
#include "preload/engine/ring.h"

#include <sys/mman.h>
#include <time.h>

/* A survey is due after this many times its own cost. */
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
static bool hooks_are_quiet(const struct survey *survey)
{
    return post_changes() == survey->changes && ring_threat(ALL_ADDRESSES) == THREAT_NONE &&
           (survey->changes % 2 == 0 || sys_now() > survey->changes_since + ABANDONED);
}

static bool add_unhooked(struct watcher *watcher, struct mapping mapping)
{
    struct range rest = mapping.range, gap;
    if (!regions_next_gap(&watcher->regions, &rest, &gap))
        return true;
    if (regions_is_marker(mapping.path))
        watcher->sink.marker(mapping.path);
    unsigned state = regions_classify(&watcher->atlas, mapping);
    if (state == REGION_NONE || regions_is_stack(&watcher->atlas, mapping))
        return true;
    if (!hooks_are_quiet(&watcher->survey))
        return false;
    watcher->sink.found();
    do {
        log_debug("found code memory at %lx-%lx with no hook", gap.start, gap.end);
        struct region region = {gap, state | REGION_UNHOOKED | REGION_UNSEEN};
        page_set_add(&code_pages, gap);
        regions_add(&watcher->regions, region, watcher->survey.completed, 0);
        watcher_report_hidden(watcher, region, sys_now(), sys_clock(CLOCK_PROCESS_CPUTIME_ID));
    } while (regions_next_gap(&watcher->regions, &rest, &gap));
    return true;
}

/* Corrects the front of `region`, and says in `rest` where to go on. */
static bool correct(struct watcher *watcher, struct region region, struct range *rest)
{
    struct mapping mapping;
    /* There is always a mapping above code, the stack: no answer is a failure. */
    if (!atlas_find(&watcher->atlas, region.range.start, 0, &mapping))
        return true;
    bool mapped = mapping.range.start <= region.range.start;
    int prot = mapped ? mapping.prot : PROT_NONE;
    rest->start = region.range.end = MIN(region.range.end, mapped ? mapping.range.end : mapping.range.start);
    if (prot != PROT_NONE &&
        ((region.state & REGION_PROT) == (unsigned)prot || !((region.state | prot) & PROT_EXEC)))
        return true;
    if (!hooks_are_quiet(&watcher->survey))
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
    for (struct mapping mapping = {0}; atlas_find(&watcher->atlas, mapping.range.end, PROT_EXEC, &mapping);)
        if (!add_unhooked(watcher, mapping))
            return false;
    return true;
}

static bool is_due(const struct watcher *watcher, uint64_t now)
{
    const struct survey *survey = &watcher->survey;
    bool unhooked = !watcher->regions.state.count && settings.start == START_NOW;
    rangemap_each (entry, &watcher->regions.state, ALL_ADDRESSES)
        unhooked |= (entry->number & REGION_UNHOOKED) != 0;
    return survey->host_cpu >= survey->cost * (unhooked ? OF_HOST_CPU_UNHOOKED : OF_HOST_CPU) ||
           now - survey->attempted >= survey->cost * (unhooked ? OF_CLOCK_UNHOOKED : OF_CLOCK);
}

void watcher_survey(struct watcher *watcher, uint64_t host_cpu, bool needed)
{
    struct survey *survey = &watcher->survey;
    uint64_t now = sys_now(), changes = post_changes();
    survey->host_cpu += host_cpu;
    survey->owed |= post_take_doubt() || needed;
    if (survey->changes != changes) {
        survey->changes = changes;
        survey->changes_since = now;
    }
    if (!(survey->owed || is_due(watcher, now)) || !hooks_are_quiet(survey))
        return;
    uint64_t began = sys_clock(CLOCK_THREAD_CPUTIME_ID);
    int error = atlas_refresh(&watcher->atlas);
    if (error == -ENOENT && !survey->attempted)
        log_warn("cannot read /proc/self/maps: %E; only code that our hooks see is captured", error);
    if (error || compare_all(watcher)) {
        survey->completed = error ? survey->completed : now;
        survey->owed = false;
    }
    survey->cost = MAX(sys_clock(CLOCK_THREAD_CPUTIME_ID) - began, 10 * MICROSECOND);
    survey->attempted = now;
    survey->host_cpu = 0;
}
