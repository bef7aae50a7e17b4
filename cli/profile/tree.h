/* The call tree of one profile, or of two side by side. */
#pragma once

#include "cli/profile/shape.h"

enum side { AFTER, BEFORE, SIDES }; /* a single profile is AFTER */

struct node {
    uint32_t parent, label, depth;
    uint32_t first_child, next_sibling; /* in order of name; 0 for none */
    struct amount self[SIDES], total[SIDES];
    uint64_t inlined; /* the weight, of AFTER, with which it was inlined into its parent */
};

/* A zeroed one is empty. Node 0 is the root, "all". */
struct tree {
    struct function_table labels; /* a thread's or a process's has no origin */
    struct intern edges;
    struct nodes VEC(struct node) nodes;
};

/* `renamed` has what to show for each of the profile's functions, or is NULL. */
void tree_add(struct tree *tree, enum side side, const struct profile *profile, const struct shape *shape,
              const struct profile_function *renamed);

/* Links the children. Call it once, after the last tree_add. */
void tree_finish(struct tree *tree);
void tree_free(struct tree *tree);

/* The node after `id` in preorder, without entering `id` unless `descend`. 0 at the end. */
uint32_t tree_next(const struct tree *tree, uint32_t id, bool descend);

static inline const struct profile_function *tree_label(const struct tree *tree, uint32_t id)
{
    return &tree->labels.list.items[tree->nodes.items[id].label];
}
