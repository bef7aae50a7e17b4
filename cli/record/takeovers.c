/* A thread that has fallen silent, as behind a signal that it blocks by a raw call, is perf's again. */
#include "cli/record/takeovers.h"

#include "cli/terminal.h"

#include <stdatomic.h>

/* In the kernel each timer skips its samples on its own. So many in a row are missed once in 2^12 times. */
enum { SILENT_PERIODS = 12, SILENT_SLOW_PERIODS = 4 };

/* A first sample is due within one period, and is not skipped. */
enum { PERIODS_TO_FIRST = 2 };

static bool holds(const struct takeover *takeover, uint32_t tid, uint64_t stamp)
{
    return takeover->tid == tid && range_holds((struct range){takeover->from, takeover->until}, stamp);
}

static bool is_silent(struct takeovers *takeovers, uint32_t tid, const struct takeover *takeover,
                      uint64_t stamp, bool is_slow)
{
    /* The count shares a word with the stamp that it counts from. */
    const uint64_t count_mask = UINT16_MAX;
    uint64_t last_sample = takeover->last_sample;
    if (stamp < last_sample)
        return false;
    uint64_t *silence = &((struct hashmap_entry *)must_have(hashmap_add(&takeovers->silences, tid)))->number;
    if ((*silence ^ last_sample) & ~count_mask)
        *silence = last_sample & ~count_mask;
    uint64_t slowness = takeovers->ring->timer_period / MAX(takeovers->ring->perf_period, 1);
    uint64_t periods = last_sample == takeover->from ? PERIODS_TO_FIRST : SILENT_PERIODS;
    uint64_t limit = MIN(periods * slowness, count_mask / 2);
    if ((*silence & count_mask) >= limit)
        return true;
    *silence += is_slow ? MAX(limit / SILENT_SLOW_PERIODS, 1) : 1;
    return false;
}

bool takeovers_cover(struct takeovers *takeovers, uint32_t pid, uint32_t tid, uint64_t stamp, bool is_slow)
{
    if (!takeovers->ring)
        return false;
    const struct takeover *takeover = sample_ring_takeover(takeovers->ring, tid);
    if (!holds(takeover, tid, stamp)) {
        takeover = sample_ring_takeover(takeovers->ring, pid);
        if (!holds(takeover, pid, stamp) || !takeover->is_for_process)
            return false;
    }
    return !is_silent(takeovers, tid, takeover, stamp, is_slow);
}

void takeovers_end(struct takeovers *takeovers, uint32_t tid, uint64_t stamp)
{
    struct takeover *takeover = takeovers->ring ? sample_ring_takeover(takeovers->ring, tid) : NULL;
    if (takeover && holds(takeover, tid, stamp))
        takeover->until = stamp;
    hashmap_remove(&takeovers->silences, tid);
}

void takeovers_free(struct takeovers *takeovers)
{
    hashmap_free(&takeovers->silences);
}
