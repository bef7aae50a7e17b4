/* The call tree of one profile, or of two side by side. */
#pragma once

#include "cli/profile/frame_kind.h"
#include "cli/profile/shape.h"

enum side { AFTER, BEFORE, SIDES }; /* a single profile is AFTER */

struct node {
    uint32_t parent, label, depth;
    uint32_t first_child, next_sibling; /* in order of name; 0 for none */
    struct amount self[SIDES], total[SIDES];
    /* These are of AFTER. */
    uint64_t inlined;           /* the weight with which it was inlined */
    enum frame_kind_shown kind; /* for most of its time */
    uint32_t line;              /* where it was for longest, or 0 */

    uint32_t first_branch, branches; /* that lead through it; 0 of them once it has its children */
};

/* A frame, as far as a tree tells frames apart. */
struct tree_step {
    uint32_t label, line;
    uint32_t place; /* numbers those two */
    enum frame_kind_shown kind;
};

/* A stack, from the root on. */
struct tree_branch {
    size_t first; /* in `steps_taken` */
    uint32_t depth;
    enum side side;
    struct amount amount;
};

/* A zeroed one is empty. Node 0 is the root, "all". */
struct tree {
    /* If it is set, at least so many of the widest nodes are there, and the others may be missing. */
    size_t wanted_nodes;
    struct function_table labels; /* a thread's or a process's has no origin */
    struct nodes VEC(struct node) nodes;

    struct intern places;
    struct tree_steps VEC(struct tree_step) steps;
    struct taken_steps VEC(uint32_t) steps_taken;
    struct tree_branches VEC(struct tree_branch) branches;
};

/* `renamed` has what to show for each of the profile's functions, or is NULL. */
void tree_add(struct tree *tree, enum side side, const struct profile *profile, const struct shape *shape,
              const struct profile_function *renamed);

/* Makes the nodes. Call it once, after the last tree_add. */
void tree_finish(struct tree *tree);
void tree_free(struct tree *tree);

/* The node after `id` in preorder, without entering `id` unless `descend`. 0 at the end. */
uint32_t tree_next(const struct tree *tree, uint32_t id, bool descend);

static inline const struct profile_function *tree_label(const struct tree *tree, uint32_t id)
{
    return &tree->labels.list.items[tree->nodes.items[id].label];
}
