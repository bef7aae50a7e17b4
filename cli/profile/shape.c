/* Trims stacks at both ends, and sums samples by stack and thread. */
#include "cli/profile/shape.h"

#include "cli/terminal.h"

struct call_stack *shape_stacks(const struct profile *profile, const struct shape *shape)
{
    bool *is_root = shape->root ? profile_match(profile, shape->root) : NULL;
    struct call_stack *stacks = zeroed(intern_count(&profile->stacks), sizeof *stacks);
    for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
        if (!profile->stack_amounts[id].samples)
            continue;
        struct call_stack stack = profile_stack(profile, id);
        while (is_root && stack.depth && !is_root[stack_function(profile, stack, stack.depth - 1)])
            stack.depth--;
        size_t excess =
            shape->max_depth && stack.depth > shape->max_depth ? stack.depth - shape->max_depth : 0;
        stacks[id] = (struct call_stack){stack.frames + (shape->inverts ? 0 : excess), stack.depth - excess};
    }
    free(is_root);
    return stacks;
}

static void add_thread_paths(const struct profile *profile, const struct call_stack *stacks,
                             struct paths *paths)
{
    struct intern pairs = {0};
    vec_each (sample, &profile->samples) {
        if (!stacks[sample->stack].depth)
            continue;
        uint32_t id = intern_pair(&pairs, sample->stack, sample->thread);
        if (id >= paths->count)
            must(vec_push(paths, (struct path){stacks[sample->stack], sample->thread, {0}}));
        amount_add(&paths->items[id].amount, (struct amount){1, sample->weight});
    }
    intern_free(&pairs);
}

struct paths shape_paths(const struct profile *profile, const struct shape *shape)
{
    struct call_stack *stacks = shape_stacks(profile, shape);
    struct paths paths = {0};
    if (shape->split != SPLIT_NONE)
        add_thread_paths(profile, stacks, &paths);
    for (uint32_t id = 0; shape->split == SPLIT_NONE && id < intern_count(&profile->stacks); id++)
        if (stacks[id].depth)
            must(vec_push(&paths, (struct path){stacks[id], NO_ID, profile->stack_amounts[id]}));
    free(stacks);
    return paths;
}
