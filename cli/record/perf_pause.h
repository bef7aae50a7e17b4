/* While every running thread samples itself, perf's interrupts are wasted. Its main event then pauses, and a
 * slow one stands in: that notices any other thread, and its samples weigh more. */
#pragma once

#include "basics.h"

struct perf_pause {
    struct range span; /* the last pause, which ends NEVER while it lasts */
    uint64_t quiet_since;
    unsigned count;
    bool has_spare; /* since `quiet_since` there was a sample of a thread that samples itself */
};

/* There was a sample that is spare; or one that is needed, or a new program. */
void perf_pause_note(struct perf_pause *pause, uint64_t stamp, bool is_spare);

/* Returns whether the main event should be paused from `now` on. */
bool perf_pause_decide(struct perf_pause *pause, uint64_t now);
