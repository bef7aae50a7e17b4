/* The parts of a program that are judged: functions by their own time and by their total, and calls. */
#pragma once

#include "cli/diff/merged.h"

/* A part must add this share of the program's time to count. */
#define LEAST_GAIN 0.02

/* The time that this function must add to count. */
double row_least_gain(const struct merged *merged, uint32_t row);

struct candidate {
    uint32_t row;
    uint32_t callee;   /* only its calls to this row count, unless it is NO_ID */
    bool with_callees; /* or else the paths that it owns */
    struct pair time;
    struct verdict verdict;
    bool has_moved; /* it is not slower, as its new time came from other code */
};

struct candidate_list VEC(struct candidate);

/* Those that own, or have gained, enough of the time. They are not judged yet. */
struct candidate_list candidates_list(const struct merged *merged, double drift);

/* A flag for each path, set if it is the candidate's and not `explained`. The caller frees them. */
bool *candidate_paths(const struct merged *merged, const struct candidate *candidate, const bool *explained);

/* Sets its time and its verdict, from the paths that are not `explained`. */
void candidate_judge(const struct merged *merged, struct candidate *candidate, const bool *explained,
                     const struct experiment *experiment, double drift);
