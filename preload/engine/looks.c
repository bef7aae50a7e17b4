/* What the engine does when it wakes: a look, an errand between two looks, or next to nothing. */
#include "os/log.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "preload/engine/part.h"
#include "preload/engine/parts.h"
#include "preload/engine/post.h"
#include "preload/engine/state.h"
#include "preload/heap.h"
#include "preload/hooks/rebind.h"
#include "rangemap.h"

#include <time.h>

/* A fork child that runs inherited code for less than this has no sample to name, and gets no files.
 * Most are about to exec. */
#define CHILD_GRACE (2 * MILLISECOND)

/* Waits run out one after another while code is being born, and must not bring a look each. */
#define SOONEST_ERRAND (30 * MILLISECOND)

/* How long the first scan waits for a runtime that is about to name its code. A JVM takes 50 to 150 ms. */
#define CLAIM_PATIENCE (170 * MILLISECOND)

/* Every tenth waking is a look in any case: it also asks the sources of names, and surveys. */
enum { MOST_DOZES = 9 };

static struct interval measure(void)
{
    uint64_t process = sys_clock(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t own = engine.lasting ? sys_clock(CLOCK_THREAD_CPUTIME_ID) : engine.own_cpu;
    uint64_t all = process - MIN(engine.process_cpu, process), ours = own - MIN(engine.own_cpu, own);
    engine.process_cpu = process;
    engine.own_cpu = own;
    engine.host_cpu += all - MIN(ours, all);
    if (engine.forked && engine.host_cpu > CHILD_GRACE)
        engine_start_files();
    return (struct interval){.own_cpu = ours, .host_cpu = all - MIN(ours, all)};
}

uint64_t engine_rebind(void)
{
    bool rebound = false;
    uint64_t due = engine_is_on() ? rebind_poll(sys_now(), &rebound) : NEVER;
    if (rebound) {
        post_doubt(); /* the library may have been quicker */
        engine.plan.dozes = 0;
        engine_nudge();
    }
    return due;
}

static struct appointment no_later_than(struct appointment next, uint64_t latest)
{
    return (struct appointment){MIN(next.earliest, latest), MIN(next.latest, latest)};
}

/* The next look, or an errand before it. */
static struct appointment next_waking(uint64_t now, uint64_t flush_due)
{
    return no_later_than(engine.plan.look, MAX(MIN(flush_due, engine.settle_due), now + SOONEST_ERRAND));
}

/* Whether nothing but a write to code memory could bring work. Hint files grow with no help of the host's. */
static bool is_at_rest(struct interval interval, uint64_t flush_due)
{
    return !interval.yield.pages && !interval.yield.claimed_bytes && !interval.waiting &&
           MIN(flush_due, engine.settle_due) == NEVER && engine.plan.pause >= PACE_LONGEST &&
           engine_has_files() && !*settings.hints;
}

static struct appointment look(uint64_t now)
{
    struct plan *plan = &engine.plan;
    struct interval interval = measure();
    bool late = plan->woken && now - plan->woken > PACE_LONGEST + PACE_LONGEST / 4;
    watcher_survey(engine.watcher, interval.host_cpu, false);
    interval.waiting = watcher_look(engine.watcher, interval.host_cpu);
    /* After the reading: what a runtime has listed by now then needs no scan. */
    parts_poll(sys_now(), false);
    interval.yield = watcher_take_yield(engine.watcher);
    engine.count.looks++;
    engine.count.pages += interval.yield.pages;

    plan->woken = now = sys_now();
    engine_settle(now, plan->hurry);
    uint64_t flush_due =
        output_flush(engine.output, plan->hurry ? FLUSH_HURRY : FLUSH_DUE, now, engine.process_cpu);
    bool brought_code = interval.yield.most >= CHANGE_BIRTH || interval.yield.claimed_bytes;
    /* A spare block keeps every page that any of its users touched, so they go now and then in any case. */
    if (!brought_code || now - plan->trimmed > SECOND) {
        heap_trim();
        plan->trimmed = now;
    }
    interval.found = engine.found;
    engine.found = (struct range){0, 0};
    plan->look = pace_next(&engine.pace, now, interval);
    plan->pause = plan->look.latest - now;
    plan->dozes = is_at_rest(interval, flush_due) ? MOST_DOZES : 0;
    /* After a long pause, new code has used up most of its time: one more look, then it is written. */
    plan->hurry = late && !plan->hurry && (engine.settle_due != NEVER || brought_code);
    if (plan->hurry)
        plan->look = no_later_than(plan->look, now + 10 * MILLISECOND);
    return next_waking(now, flush_due);
}

struct appointment engine_look(void)
{
    struct plan *plan = &engine.plan;
    uint64_t now = sys_now();
    if (!engine_get_ready())
        return (struct appointment){NEVER, NEVER};
    if (now < engine.opened + CLAIM_PATIENCE && parts_expect_claims())
        return (struct appointment){now + SOONEST_ERRAND, now + SOONEST_ERRAND};
    if (now < MIN(plan->look.earliest, engine.settle_due))
        return next_waking(now, output_flush(engine.output, FLUSH_ERRAND, now, engine.process_cpu));
    if (!plan->dozes || !watcher_is_still(engine.watcher))
        return look(now);
    plan->dozes--;
    plan->woken = now;
    return plan->look = (struct appointment){now, now + plan->pause};
}

void engine_last_look(bool exiting)
{
    if (!engine_get_ready())
        return;
    safe_read_prepare(); /* for the sources, which come first here */
    struct interval interval = measure();
    watcher_survey(engine.watcher, interval.host_cpu, true);
    parts_poll(sys_now(), true);
    /* A host cannot have filled more memory than it had the time to. */
    watcher_look_closely(engine.watcher, ALL_ADDRESSES, MILLISECOND + engine.host_cpu);
    engine_settle(sys_now(), true);
    output_flush(engine.output, exiting ? FLUSH_EXIT : FLUSH_ALL, sys_now(), engine.process_cpu);
    if (engine_has_files())
        log_stats("%lu functions found and %lu claimed, in %lu looks that saw %lu changed pages; %lu us of "
                  "CPU time",
                  engine.count.functions, engine.count.claims, engine.count.looks, engine.count.pages,
                  (engine.lasting ? sys_clock(CLOCK_THREAD_CPUTIME_ID) : 0) / MICROSECOND);
}
