/* Which of perf's samples are spare, because their threads have sampled themselves at the time. */
#pragma once

#include "hashmap.h"
#include "sample_ring.h"

struct takeovers {
    struct sample_ring *ring; /* may be NULL */
    struct hashmap
        silences; /* by tid: how many of perf's samples have come since the thread's own last one */
};

/* Call it once for each of perf's samples. `is_slow` says that it comes from a far slower event. */
bool takeovers_cover(struct takeovers *takeovers, uint32_t pid, uint32_t tid, uint64_t stamp, bool is_slow);

/* The thread has ended or called exec, which it had no chance to say. */
void takeovers_end(struct takeovers *takeovers, uint32_t tid, uint64_t stamp);

void takeovers_free(struct takeovers *takeovers);
