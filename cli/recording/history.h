/* Which of a recording's forks, execs, mappings and thread names are needed by samples from some time on. */
#pragma once

#include "cli/recording/reader.h"
#include "hashmap.h"

struct stamps VEC(uint64_t);

/* Set the first three members, and zero the others. */
struct history {
    uint64_t cutoff;
    void *context;
    /* Whether the thread, or for a `tid` of 0 the whole process, had ended by the cutoff. */
    bool (*had_ended)(void *context, uint32_t pid, uint32_t tid);

    struct bytes events; /* those that are needed, behind an EVENT_CUTOFF */
    /* For each pid that has any of them, a `struct stamps`: when, before the cutoff, it forked a process that
     * still runs its code. In order. */
    struct hashmap forks;
};

void history_prune(struct history *history, const struct timed_events *timeline);
void history_free(struct history *history);
