/* Keeps a rolling recording bounded: drops its old samples, and the processes, code and names that only those
 * needed. */
#pragma once

#include "cli/recording/writer.h"
#include "hashmap.h"

/* Set the first three members, and zero the others. */
struct retention {
    struct recording_writer *writer;
    uint64_t span;  /* of time that is kept */
    uint64_t limit; /* of the events' size, which they must never reach */

    uint64_t rolled, size_rolled; /* when the last segment began */
    uint64_t due;                 /* of the next attempt to drop what is old, or NEVER */
    uint64_t cutoff;
    struct hashmap ends;  /* by pid and tid: when it was first seen to be gone */
    struct hashmap dumps; /* by inode: the size from which on it is worth another look */
    bool has_shortened, has_failed;
};

/* Call on the main thread, before the first sample and then often. All samples before `settled` have been
 * recorded, and none from `wanted` on may be dropped. */
void retention_tend(struct retention *retention, uint64_t settled, uint64_t wanted);

void retention_free(struct retention *retention);
