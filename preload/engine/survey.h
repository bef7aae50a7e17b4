/* When to read /proc/self/maps for code that no hook saw. */
#pragma once

#include "preload/watcher/watcher.h"

/* Starts zeroed. */
struct survey {
    uint64_t stamp, cost; /* of the last one */
    uint64_t host_cpu;    /* used since */
    bool owed, warned;
};

/* Surveys if `needed`, or if it is time. `host_cpu` is what the host has used since the last call. */
void survey_if_due(struct survey *survey, struct watcher *watcher, uint64_t host_cpu, bool needed);
