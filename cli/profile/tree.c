/* Splits the stacks from the root down, the widest nodes first, so that a flame graph never pays for the
 * millions that are too narrow to draw. */
#include "cli/profile/tree.h"

#include "cli/terminal.h"

enum { PROGRESS_STEP = 1 << 12 };

static uint32_t plain_label(struct tree *tree, const char *name)
{
    return functions_add(&tree->labels, (struct profile_function){.name = name, .origin = ""});
}

static void add_step(struct tree *tree, uint32_t label, uint32_t line, enum frame_kind_shown kind)
{
    struct tree_step step = {label, line, intern_pair(&tree->places, label, line), kind};
    must(vec_push(&tree->steps, step));
}

/* One for each frame, and then one for each thread. Threads go by name alone, so that a pool's merge, and two
 * runs compare. */
static void add_steps(struct tree *tree, const struct profile *profile, enum split split,
                      const struct profile_function *renamed)
{
    uint32_t *labels = zeroed(profile_function_count(profile), sizeof *labels);
    for (uint32_t id = 0; id < profile_function_count(profile); id++)
        labels[id] = functions_add(&tree->labels, renamed ? renamed[id] : *profile_function(profile, id));
    for (uint32_t id = 0; id < profile_frame_count(profile); id++) {
        const struct profile_frame *frame = profile_frame(profile, id);
        add_step(tree, labels[frame->function], frame->line,
                 frame_kind_of(profile_function(profile, frame->function), frame));
    }
    for (uint32_t i = 0; split != SPLIT_NONE && i < profile->threads.count; i++) {
        const char *name = split == SPLIT_THREAD
                               ? profile_thread_name(profile, i)
                               : profile_process_name(profile, profile->threads.items[i].process);
        add_step(tree, plain_label(tree, name), 0, SHOWN_OTHER);
    }
    free(labels);
}

void tree_add(struct tree *tree, enum side side, const struct profile *profile, const struct shape *shape,
              const struct profile_function *renamed)
{
    uint32_t first_frame = tree->steps.count, first_thread = first_frame + profile_frame_count(profile);
    add_steps(tree, profile, shape->split, renamed);
    struct taken_steps *taken = &tree->steps_taken;
    struct paths paths = shape_paths(profile, shape);
    vec_each (path, &paths) {
        struct call_stack stack = path->stack;
        size_t first = taken->count;
        if (path->thread != NO_ID)
            must(vec_push(taken, first_thread + path->thread));
        for (size_t i = 0; i < stack.depth; i++)
            must(vec_push(taken, first_frame + stack.frames[shape->inverts ? i : stack.depth - 1 - i]));
        must(
            vec_push(&tree->branches, (struct tree_branch){first, taken->count - first, side, path->amount}));
    }
    vec_free(&paths);
}

struct named_label {
    const char *name;
    uint32_t id;
};

static int compare_names(const void *left, const void *right)
{
    const struct named_label *a = left, *b = right;
    return strcmp(a->name, b->name) ?: (a->id > b->id) - (a->id < b->id);
}

/* Each label's place in order of name, from 1 on. */
static uint32_t *rank_labels(const struct function_list *labels)
{
    struct named_label *sorted = zeroed(labels->count, sizeof *sorted);
    for (uint32_t id = 0; id < labels->count; id++)
        sorted[id] = (struct named_label){labels->items[id].name, id};
    qsort(sorted, labels->count, sizeof *sorted, compare_names);
    uint32_t *ranks = zeroed(labels->count, sizeof *ranks);
    for (uint32_t i = 0; i < labels->count; i++)
        ranks[sorted[i].id] = i + 1;
    free(sorted);
    return ranks;
}

struct splitter {
    struct tree *tree;
    uint32_t *ranks;
    /* A branch's number, below the rank of its next label, which is 0 where it ends. Those of a node lie
     * together. */
    uint64_t *order;
    uint64_t *place_weights; /* all 0 between nodes */
};

static const struct tree_branch *branch_at(const struct splitter *splitter, size_t at)
{
    return &splitter->tree->branches.items[(uint32_t)splitter->order[at]];
}

/* branch_at, in a loop up to `end` that reads each branch's step at `depth`. Those lie far apart. */
static const struct tree_branch *next_branch(const struct splitter *splitter, size_t at, size_t end,
                                             uint32_t depth)
{
    enum { AHEAD = 12, FURTHER = 24 };
    if (at + FURTHER < end) {
        __builtin_prefetch(branch_at(splitter, at + FURTHER));
        __builtin_prefetch(splitter->tree->steps_taken.items + branch_at(splitter, at + AHEAD)->first +
                           depth - 1);
    }
    return branch_at(splitter, at);
}

static const struct tree_step *step_of(const struct tree *tree, const struct tree_branch *branch,
                                       uint32_t depth)
{
    return &tree->steps.items[tree->steps_taken.items[branch->first + depth - 1]];
}

/* Fills in a node that has its depth and its branches. */
static void sum_up(const struct splitter *splitter, struct node *node)
{
    uint64_t kinds[SHOWN_KINDS] = {0}, longest = 0;
    size_t end = node->first_branch + node->branches;
    for (size_t at = node->first_branch; at < end; at++) {
        const struct tree_branch *branch = next_branch(splitter, at, end, node->depth);
        const struct tree_step *step = step_of(splitter->tree, branch, node->depth);
        uint64_t weight = branch->side == AFTER ? branch->amount.weight : 0;
        node->label = step->label;
        amount_add(&node->total[branch->side], branch->amount);
        if (branch->depth == node->depth)
            amount_add(&node->self[branch->side], branch->amount);
        if ((kinds[step->kind] += weight) > kinds[node->kind])
            node->kind = step->kind;
        if (step->line && (splitter->place_weights[step->place] += weight) > longest) {
            longest = splitter->place_weights[step->place];
            node->line = step->line;
        }
    }
    node->inlined = kinds[SHOWN_INLINED];
    for (size_t at = node->first_branch; longest && at < end; at++)
        splitter->place_weights[step_of(splitter->tree, branch_at(splitter, at), node->depth)->place] = 0;
}

static void add_children(const struct splitter *splitter, uint32_t id)
{
    struct tree *tree = splitter->tree;
    struct node parent = tree->nodes.items[id];
    uint64_t *order = splitter->order;
    size_t first = parent.first_branch, end = first + parent.branches;
    for (size_t at = first; at < end; at++) {
        const struct tree_branch *branch = next_branch(splitter, at, end, parent.depth + 1);
        uint64_t rank = branch->depth > parent.depth
                            ? splitter->ranks[step_of(tree, branch, parent.depth + 1)->label]
                            : 0;
        order[at] = rank << 32 | (uint32_t)order[at];
    }
    qsort(order + first, parent.branches, sizeof *order, compare_leading_u64);
    for (size_t start = end; end > first && order[end - 1] >> 32; end = start) {
        while (start > first && order[start - 1] >> 32 == order[end - 1] >> 32)
            start--;
        struct node child = {.parent = id,
                             .depth = parent.depth + 1,
                             .next_sibling = parent.first_child,
                             .first_branch = start,
                             .branches = end - start};
        sum_up(splitter, &child);
        parent.first_child = tree->nodes.count;
        must(vec_push(&tree->nodes, child));
    }
    parent.branches = 0;
    tree->nodes.items[id] = parent;
}

/* Returns how many nodes have that weight. */
static size_t split_down_to(const struct splitter *splitter, uint64_t least)
{
    const struct nodes *nodes = &splitter->tree->nodes;
    size_t wide = 0;
    for (uint32_t id = 0; id < nodes->count; id++) {
        if (id % PROGRESS_STEP == 0)
            progress("Merging stacks", id, nodes->count);
        if (nodes->items[id].total[AFTER].weight < least)
            continue;
        wide++;
        if (nodes->items[id].branches)
            add_children(splitter, id);
    }
    return wide;
}

void tree_finish(struct tree *tree)
{
    struct node root = {.parent = NO_ID, .label = plain_label(tree, "all"), .branches = tree->branches.count};
    struct splitter splitter = {tree, rank_labels(&tree->labels.list),
                                zeroed(root.branches, sizeof(uint64_t)),
                                zeroed(intern_count(&tree->places), sizeof(uint64_t))};
    for (uint32_t i = 0; i < root.branches; i++) {
        splitter.order[i] = i;
        amount_add(&root.total[tree->branches.items[i].side], tree->branches.items[i].amount);
    }
    must(vec_push(&tree->nodes, root));
    uint64_t least = tree->wanted_nodes ? root.total[AFTER].weight / tree->wanted_nodes : 0;
    while (split_down_to(&splitter, least) < tree->wanted_nodes && least)
        least /= 2;
    progress_end();
    free(splitter.ranks);
    free(splitter.order);
    free(splitter.place_weights);
}

void tree_free(struct tree *tree)
{
    functions_free(&tree->labels);
    vec_free(&tree->nodes);
    intern_free(&tree->places);
    vec_free(&tree->steps);
    vec_free(&tree->steps_taken);
    vec_free(&tree->branches);
}

uint32_t tree_next(const struct tree *tree, uint32_t id, bool descend)
{
    const struct node *nodes = tree->nodes.items;
    if (descend && nodes[id].first_child)
        return nodes[id].first_child;
    while (id && !nodes[id].next_sibling)
        id = nodes[id].parent;
    return nodes[id].next_sibling;
}
