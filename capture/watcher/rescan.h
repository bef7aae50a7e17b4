/* Finds the changes to the host's mappings that no hook saw. */
#pragma once

#include "capture/watcher/sweep.h"

/* Set the first member, and zero the others. */
struct mapping_rescan {
    struct code_memory *memory;
    uint64_t attempted, completed;   /* stamps */
    uint64_t cost, host_cpu;         /* of the last one, and what the host has used since */
    uint64_t changes, changes_since; /* ring_changes, and since when it has been that */
    bool owed;
};

/* As watcher_rescan_mappings. */
void rescan_mappings(struct mapping_rescan *rescan, uint64_t host_cpu, bool needed);
