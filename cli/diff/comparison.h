/* Two sets of profiles, and what is to blame for the difference. */
#pragma once

#include "cli/diff/candidates.h"

#define LARGE_SHARE 0.1

enum outcome { OUTCOME_PASSED, OUTCOME_UNDECIDED, OUTCOME_SLOWER };

struct finding {
    struct candidate part; /* its row is NO_ID for the whole program */
    uint32_t caller;       /* the row under which most of the time was added, or NO_ID */
    uint32_t callee;       /* the row in calls to which most of it was added, or NO_ID */
};

struct findings VEC(struct finding);

/* Set the first two members, but for the design's `runs`, and zero the others. */
struct comparison {
    struct side_runs runs; /* from 1 to MOST_RUNS of each side; comparison_free frees the list */
    struct experiment experiment;

    struct merged merged;
    double drift;    /* how many times slower the machine was */
    bool *explained; /* the paths that the findings hold */
    bool *moved;     /* the rows whose new time came from other code */
    enum outcome outcome;
    struct findings findings; /* what became slower; or, if undecided, what looks so */
    size_t runs_needed;       /* of each side, if undecided */
    double ruled_out;         /* no function with a LARGE_SHARE is this much slower */
    bool is_settled;          /* more runs would hardly change the outcome */
};

void comparison_run(struct comparison *comparison);
void comparison_free(struct comparison *comparison);
