/* Turns a recorded stack into a profile's: names its frames, and folds plumbing into its callers. */
#pragma once

#include "cli/profile/profile.h"

struct stack_namer {
    struct profile *profile;
    const struct profile_request *request;
    uint32_t *known; /* for each of the recording's frames that has a function: the profile's frame, plus 1 */
    uint32_t truncated;
    uint32_t guessed; /* the function, or NO_ID until it is needed */
    /* The stacks of the profile's last samples, which have no number yet. */
    struct bytes waiting;
    struct intern_key places[INTERN_BATCH];
    size_t waiting_count;
};

struct stack_namer stack_namer_open(struct profile *profile, const struct profile_request *request);

/* Only then has each sample its stack. */
void stack_namer_close(struct stack_namer *namer);

/* Adds `sample` to the profile, with its stack and its leaf. */
void stack_namer_add(struct stack_namer *namer, const struct profile_process *process,
                     const struct recorded_stack *recorded, struct profile_sample sample);
