/* Records are backdated, so their stamps are converted, along a line that is anchored anew as it drifts. */
#include "capture/output/cycles.h"

#include "os/sys.h"

/* Two readings this far apart give the rate to about 50 parts in a million. */
#define FIRST_BASELINE MILLISECOND
#define USUAL_INTERVAL (10 * SECOND)
enum { READINGS = 3, ANCHORS_FOR_EACH_AGE = 64 };

uint64_t cycles_read(void)
{
    uint64_t count = 0;
#if defined(__x86_64__)
    count = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
#endif
    return count;
}

/* The tightest of a few readings, since we may be preempted in one. */
static struct cycles_anchor read_both(void)
{
    struct cycles_anchor best = {0};
    uint64_t tightest = NEVER;
    for (int i = 0; i < READINGS; i++) {
        uint64_t before = sys_now(), count = cycles_read(), took = sys_now() - before;
        if (took < tightest)
            best = (struct cycles_anchor){before + took / 2, count, 0};
        tightest = MIN(tightest, took);
    }
    return best;
}

static double rate_between(struct cycles_anchor first, struct cycles_anchor last)
{
    return (double)(last.count - first.count) / (double)MAX(last.stamp - first.stamp, 1);
}

static void add_anchor_if_due(struct cycles *cycles)
{
    if (!cycles->count) {
        struct cycles_anchor first = read_both();
        const _Atomic uint32_t never_woken = 0;
        while (sys_wait(&never_woken, 0, first.stamp + FIRST_BASELINE))
            continue;
        first.rate = rate_between(first, read_both());
        vec_push(cycles, first);
        return;
    }
    uint64_t last = cycles->items[cycles->count - 1].stamp, age = last - cycles->items[0].stamp;
    if (sys_now() - last < MAX(MIN(age, USUAL_INTERVAL), age / ANCHORS_FOR_EACH_AGE) + FIRST_BASELINE)
        return;
    struct cycles_anchor next = read_both();
    next.rate = rate_between(cycles->items[0], next);
    vec_push(cycles, next);
}

uint64_t cycles_at(struct cycles *cycles, uint64_t stamp)
{
    add_anchor_if_due(cycles);
    if (!cycles->count)
        return cycles_read();
    const struct cycles_anchor *anchor = &cycles->items[cycles->count - 1];
    while (anchor > cycles->items && anchor->stamp > stamp)
        anchor--;
    return anchor->count + (int64_t)((double)(int64_t)(stamp - anchor->stamp) * anchor->rate);
}
