/* Merges stacks into a tree. */
#include "cli/profile/tree.h"

#include "cli/terminal.h"

enum { PROGRESS_STEP = 1 << 12 };

static uint32_t plain_label(struct tree *tree, const char *name)
{
    return functions_add(&tree->labels, (struct profile_function){.name = name, .origin = ""});
}

static uint32_t enter(struct tree *tree, uint32_t parent, uint32_t label, enum side side,
                      struct amount amount)
{
    uint32_t id = intern_pair(&tree->edges, parent, label);
    if (id == tree->nodes.count) {
        uint32_t depth = id ? tree->nodes.items[parent].depth + 1 : 0;
        must(vec_push(&tree->nodes, (struct node){.parent = parent, .label = label, .depth = depth}));
    }
    amount_add(&tree->nodes.items[id].total[side], amount);
    return id;
}

/* By name alone, so that a pool's threads merge, and two runs compare. */
static uint32_t *label_threads(struct tree *tree, const struct profile *profile, enum split split)
{
    uint32_t *labels = zeroed(profile->threads.count, sizeof *labels);
    for (uint32_t i = 0; split != SPLIT_NONE && i < profile->threads.count; i++)
        labels[i] = plain_label(tree, split == SPLIT_THREAD
                                          ? profile_thread_name(profile, i)
                                          : profile_process_name(profile, profile->threads.items[i].process));
    return labels;
}

void tree_add(struct tree *tree, enum side side, const struct profile *profile, const struct shape *shape,
              const struct profile_function *renamed)
{
    uint32_t all = plain_label(tree, "all"), *thread_labels = label_threads(tree, profile, shape->split);
    uint32_t *labels = zeroed(profile_function_count(profile), sizeof *labels);
    for (uint32_t id = 0; id < profile_function_count(profile); id++)
        labels[id] = functions_add(&tree->labels, renamed ? renamed[id] : *profile_function(profile, id));
    enter(tree, NO_ID, all, side, (struct amount){0});
    struct paths paths = shape_paths(profile, shape);
    for (size_t i = 0; i < paths.count; i++) {
        const struct path *path = &paths.items[i];
        if (i % PROGRESS_STEP == 0)
            progress("Merging stacks", i, paths.count);
        uint32_t node = enter(tree, NO_ID, all, side, path->amount);
        if (path->thread != NO_ID)
            node = enter(tree, node, thread_labels[path->thread], side, path->amount);
        for (size_t depth = path->stack.depth; depth--;) {
            const struct profile_frame *frame = profile_frame(profile, path->stack.frames[depth]);
            node = enter(tree, node, labels[frame->function], side, path->amount);
            if (side == AFTER && frame->execution == EXECUTION_INLINED)
                tree->nodes.items[node].inlined += path->amount.weight;
        }
        amount_add(&tree->nodes.items[node].self[side], path->amount);
    }
    progress_end();
    vec_free(&paths);
    free(labels);
    free(thread_labels);
}

struct named_node {
    const char *name;
    uint32_t id;
};

static int compare_names(const void *left, const void *right)
{
    const struct named_node *a = left, *b = right;
    int order = a->name == b->name ? 0 : strcmp(a->name, b->name);
    return order ? order : (a->id > b->id) - (a->id < b->id);
}

void tree_finish(struct tree *tree)
{
    size_t count = tree->nodes.count - 1;
    struct named_node *sorted = zeroed(count, sizeof *sorted);
    for (uint32_t id = 1; id <= count; id++)
        sorted[id - 1] = (struct named_node){tree_label(tree, id)->name, id};
    qsort(sorted, count, sizeof *sorted, compare_names);
    while (count--) {
        struct node *node = &tree->nodes.items[sorted[count].id], *parent = &tree->nodes.items[node->parent];
        node->next_sibling = parent->first_child;
        parent->first_child = sorted[count].id;
    }
    free(sorted);
}

void tree_free(struct tree *tree)
{
    functions_free(&tree->labels);
    intern_free(&tree->edges);
    vec_free(&tree->nodes);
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
