/* Cuts a profile's stacks as the user asked, for flame graphs and exports. */
#pragma once

#include "cli/profile/profile.h"

enum split { SPLIT_NONE, SPLIT_PROCESS, SPLIT_THREAD };

/* A zeroed one keeps the stacks as they are. */
struct shape {
    const char *root;   /* start at the outermost frame that matches, and drop stacks with none */
    unsigned max_depth; /* deeper frames' time goes to the last one kept */
    int split;          /* enum split */
    bool inverts;       /* a tree grows from the innermost frames, and those are the ones kept */
};

/* clang-format off */
#define SHAPE_OPTIONS(shape) \
    {0, "root", OPTION_TEXT, &(shape).root, "NAME", "start stacks at this function, and drop the others"}, \
    {0, "max-depth", OPTION_COUNT, &(shape).max_depth, "FRAMES", "keep only so many outer frames"}, \
    {0, "by", OPTION_CHOICE, &(shape).split, "function|process|thread", "what the outermost frame is (function)"}
/* clang-format on */

/* Each of the profile's stacks, with a depth of 0 if it is dropped. They point into the profile, and the
 * caller frees the array. Exits with a message if no function matches the root. */
struct call_stack *shape_stacks(const struct profile *profile, const struct shape *shape);

struct path {
    struct call_stack stack;
    uint32_t thread; /* NO_ID with SPLIT_NONE */
    struct amount amount;
};

struct paths VEC(struct path);

/* The same, with their samples summed. */
struct paths shape_paths(const struct profile *profile, const struct shape *shape);
