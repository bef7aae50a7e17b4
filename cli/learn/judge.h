/* Tries paths on a trial, with the engine's own finder and vote, and counts how often they are right. */
#pragma once

#include "capture/learned/finder.h"
#include "cli/learn/trial.h"

/* Leaves the claims of all `paths` in `finder`, which the caller frees. */
void judge_find(struct record_finder *finder, struct trial *trial, const struct name_path *paths,
                size_t count);

/* Of the calibration functions that were compiled, each is right, wrong or unnamed. One is wrong if any of
 * its code has a name other than its own or a caller's, which may have inlined it. */
struct accuracy {
    unsigned compiled, right, wrong;
    double covered;  /* as `right`, but a function counts by the share of its constants that have its name */
    unsigned others; /* pieces of other code that have a name */
};

enum { MOST_WRONG_PERCENT = 1 }; /* of the names that are given */

static inline bool accuracy_is_enough(struct accuracy accuracy)
{
    return 100 * accuracy.wrong <= MOST_WRONG_PERCENT * (accuracy.right + accuracy.wrong);
}

/* Holds the vote among `claims`, whose names are in `texts`. */
struct accuracy judge_claims(const struct trial *trial, struct claims *claims, const struct intern *texts);

/* The calibration function that `claim` names, or -1. */
int judge_function_of(const struct trial *trial, const struct claim *claim, const struct intern *texts);
