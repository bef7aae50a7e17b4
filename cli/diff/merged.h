/* The samples of all recordings of a comparison, by call path, recording and time. */
#pragma once

#include "cli/diff/identity.h"
#include "cli/diff/verdict.h"

struct merged_path {
    struct pair time;
    uint32_t owner;     /* the innermost row that is the program's, or else the innermost */
    bool is_background; /* a runtime's compiler or collector, with no source function under it */
    bool is_steady;     /* it changed as most did, so it shows the machine's speed */
};

struct merged_row {
    struct pair self, own, total; /* `own` is of the paths that it owns */
    double depth;                 /* its mean distance from the root */
    uint32_t group;   /* with which its own time is weighed in a reference; 0 for all small ones */
    bool is_programs; /* all are, in a profile with no source functions of the program */
};

struct merged_cell {
    uint32_t path;
    uint8_t side, run, slice;
    struct amount amount;
};

/* How often a sample of one path was followed by one of another. */
struct merged_step {
    uint32_t from, to;
    uint64_t count;
};

struct merged {
    struct row_table identities;
    struct intern stacks; /* of rows, innermost first; numbered as `paths` */
    struct merged_paths VEC(struct merged_path) paths;
    struct merged_cells VEC(struct merged_cell) cells;
    struct merged_steps VEC(struct merged_step) steps;
    struct merged_row *rows;
    struct pair whole;
    uint32_t groups;
};

/* Fills in a zeroed one, and each run's `row_of`. */
void merged_build(struct merged *merged, struct side_runs *runs, const struct design *design);
void merged_free(struct merged *merged);

/* Its frames are rows. */
struct call_stack merged_stack(const struct merged *merged, uint32_t path);

/* These take a flag for each path. */
struct pair merged_sum(const struct merged *merged, const bool *members);

/* Judges the `members` beside the steady paths that are neither those nor `excluded`. */
struct verdict merged_judge(const struct merged *merged, const bool *members, const bool *excluded,
                            const struct experiment *experiment, double share);

static inline size_t merged_row_count(const struct merged *merged)
{
    return merged->identities.labels.count;
}

static inline const struct profile_function *merged_label(const struct merged *merged, uint32_t row)
{
    return &merged->identities.labels.items[row];
}
