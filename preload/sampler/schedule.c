/* When a thread's samples come. The first is at a random phase, which gives the shortest thread its fair
 * chance. Without perf a timer on the tick gives them all. Beside perf a young thread uses perf events, since
 * on a busy machine a short task often starts just after one tick and ends before the next. */
#include "sampler.h"

#include "hash.h"
#include "os/sys.h"

#include <time.h>

/* Perf misses up to a period at a thread's end, which is then at most a quarter of its time. */
enum { YOUNG_SAMPLES = 4 };

/* An event that comes due in the kernel tries again at the same interval, and each try takes some 20 us. */
#define SHORTEST_PHASE (60 * MICROSECOND)

static uint64_t random_phase(uint64_t period)
{
    uint64_t now = sys_now();
    return 1 + hash_bytes(&now, sizeof now) % period;
}

static bool start_ticks(struct schedule *schedule)
{
    uint64_t period = outbox->timer_period;
    int id = tick_timer_start(schedule->tid, schedule->signal, random_phase(period), period);
    schedule->tick_timer = MAX(id, -1) + 1;
    return schedule->tick_timer;
}

bool schedule_start(struct schedule *schedule, int signal)
{
    *schedule = (struct schedule){.signal = signal, .tid = sys(SYS_gettid), .fine = schedule->fine};
    if (outbox->perf_period && signal == FIRST_SIGNAL) {
        uint64_t phase = MAX(random_phase(outbox->perf_period), SHORTEST_PHASE);
        if (fine_timer_start(&schedule->fine, schedule->tid, phase, true)) {
            schedule->second_try = sys_clock(CLOCK_THREAD_CPUTIME_ID) + 2 * phase;
            return true;
        }
    }
    if (!start_ticks(schedule))
        schedule->signal = 0;
    return schedule->signal;
}

void schedule_stop(struct schedule *schedule)
{
    fine_timer_stop(&schedule->fine);
    if (schedule->tick_timer)
        sys(SYS_timer_delete, schedule->tick_timer - 1);
    schedule_forget(schedule);
}

void schedule_forget(struct schedule *schedule)
{
    schedule->signal = 0;
    schedule->fine.page = NULL;
}

static bool replace_fine_timer(struct schedule *schedule, uint64_t period)
{
    fine_timer_stop(&schedule->fine);
    return fine_timer_start(&schedule->fine, schedule->tid, period, false);
}

/* The tick interrupts the thread in any case, so the event need make up only the rest of the rate. */
static void share_with_ticks(struct schedule *schedule)
{
    uint64_t tick = outbox->timer_period, wanted = outbox->perf_period;
    if (schedule->tick_timer || !start_ticks(schedule))
        return;
    if (wanted < tick)
        replace_fine_timer(schedule, tick * wanted / (tick - wanted));
    else
        fine_timer_stop(&schedule->fine);
}

uint64_t schedule_advance(struct schedule *schedule, bool *goes_on)
{
    uint64_t weight = schedule->fine.page ? outbox->perf_period : outbox->timer_period;
    *goes_on = true;
    if (schedule->second_try) {
        /* The first try has met the kernel, whose time is not sampled. */
        if (sys_clock(CLOCK_THREAD_CPUTIME_ID) >= schedule->second_try)
            weight = 0;
        schedule->second_try = 0;
        *goes_on = replace_fine_timer(schedule, outbox->perf_period) || start_ticks(schedule);
    }
    if (!outbox->perf_period || ++schedule->samples != YOUNG_SAMPLES)
        return weight;
    *goes_on = sampler_has_walker();
    if (*goes_on)
        share_with_ticks(schedule);
    /* A sample stands for half a period on either side, and after the last one that half is perf's. */
    return *goes_on ? weight : weight / 2;
}
