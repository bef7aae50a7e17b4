/* The file costs a microsecond a line, so its share of our time is fixed. */
#include "preload/engine/survey.h"

#include "preload/engine/post.h"
#include "preload/engine/ring.h"
#include "preload/log.h"
#include "preload/os/sys.h"

#include <time.h>

/* A survey is due after this many times its own cost. */
enum {
    OF_HOST_CPU = 2000,         /* where hooks see all the code there is, so far */
    OF_HOST_CPU_UNHOOKED = 300, /* where they do not */
    OF_CLOCK = 20000,           /* even if the host sleeps */
    OF_CLOCK_UNHOOKED = 2000,
};

/* A change that is still going on after this long was left by a longjmp, and will never end. */
#define ABANDONED (2 * SECOND)

static uint64_t changes, changes_since;

static bool nothing_changed(void)
{
    return post_changes() == changes && !ring_used() &&
           (changes % 2 == 0 || sys_now() > changes_since + ABANDONED);
}

void survey_if_due(struct survey *survey, struct watcher *watcher, uint64_t host_cpu, bool needed)
{
    uint64_t now = sys_now();
    bool unhooked = !post_changes() || watcher_has_unhooked(watcher);
    survey->host_cpu += host_cpu;
    survey->owed |= post_take_doubt() || needed;
    if (!survey->owed && survey->host_cpu < survey->cost * (unhooked ? OF_HOST_CPU_UNHOOKED : OF_HOST_CPU) &&
        now - survey->stamp < survey->cost * (unhooked ? OF_CLOCK_UNHOOKED : OF_CLOCK))
        return;
    if (changes != post_changes()) {
        changes = post_changes();
        changes_since = now;
    }
    if (!nothing_changed())
        return;
    uint64_t began = sys_clock(CLOCK_THREAD_CPUTIME_ID);
    int error = watcher_survey(watcher, nothing_changed);
    if (error && error != -EAGAIN && !survey->stamp && !survey->warned) {
        survey->warned = true;
        log_line(error == -ENOENT ? LOG_WARN : LOG_DEBUG,
                 "cannot read /proc/self/maps: %E; only code that our hooks see is captured", error);
    }
    survey->cost = MAX(sys_clock(CLOCK_THREAD_CPUTIME_ID) - began, 10 * MICROSECOND);
    survey->owed &= error == -EAGAIN;
    survey->stamp = now;
    survey->host_cpu = 0;
}
