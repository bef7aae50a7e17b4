/* A profile as a timeline: each thread's samples in order of time. */
#pragma once

#include "cli/profile/shape.h"

struct track {
    uint32_t thread;
    uint64_t cpu_time;
    struct track_samples VEC(const struct profile_sample *) samples; /* at least one */
};

struct tracks {
    struct track_list VEC(struct track) list; /* the one with the most CPU time first */
    struct call_stack *stacks;                /* as shape_stacks gives them */
};

struct tracks tracks_make(const struct profile *profile, const struct shape *shape);
void tracks_free(struct tracks *tracks);
