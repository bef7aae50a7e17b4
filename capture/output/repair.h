/* Repairs the records that perf's mapping events hide. */
#pragma once

#include "capture/output/records.h"

/* A moment at which all code in `range` was stamped anew. */
struct repair {
    uint64_t stamp;
    struct range range;
};

/* Set the first member, and zero the others. */
struct repairs {
    struct records *records;
    uint64_t cpu;                               /* of the process, as of the last call that told it */
    struct rangemap flips;                      /* those not judged yet */
    struct rangemap hidden;                     /* the coverage of all flips */
    struct repair_list VEC(struct repair) done; /* the latest ones, by stamp */
};

/* As output_hidden. */
void repair_note_flip(struct repairs *repairs, struct range range, uint64_t stamp, uint64_t cpu);

/* Stamps the load with `index` anew at each repair since `stamp`. Returns 0 or a negative errno value. */
int repair_replay(struct repairs *repairs, uint64_t index, struct range range, uint64_t stamp);

/* Repairs the flips in `range` that have lasted for long enough, or with `final` at all. */
void repair_settle(struct repairs *repairs, struct range range, uint64_t now, bool final);

/* Forgets the flips and the repairs, but not where they were. */
void repair_reset(struct repairs *repairs);
