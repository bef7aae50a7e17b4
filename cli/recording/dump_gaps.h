/* Drops old code from a jitdump that is still being written and read. Each run of records that nothing needs
 * becomes one JITDUMP_GAP, which takes no room on the disk. All other records stay where they are. */
#pragma once

#include "cli/recording/history.h"

#include <stdio.h>

/* Keeps the code that was there at `cutoff`, later, or at one of `forks`. Sets `kept` to the bytes that this
 * takes. Returns 0 or a negative errno, after which the dump is still valid. */
int dump_drop_old_code(const struct jit_file *dump, uint64_t cutoff, const struct stamps *forks,
                       uint64_t *kept);

/* Copies any file, but not the gaps of a dump. */
void dump_copy_without_gaps(struct contents dump, FILE *out);
