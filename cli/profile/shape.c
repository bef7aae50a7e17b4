/* Sums samples by stack and thread, and trims the stacks at both ends. */
#include "cli/profile/shape.h"

#include "cli/terminal.h"

static struct paths whole_paths(const struct profile *profile, bool by_thread)
{
    struct paths paths = {0};
    if (!by_thread) {
        for (uint32_t id = 0; id < intern_count(&profile->stacks); id++)
            must(vec_push(&paths,
                          (struct path){profile_stack(profile, id), NO_ID, profile->stack_amounts[id]}));
        return paths;
    }
    struct intern pairs = {0};
    vec_each (sample, &profile->samples) {
        uint32_t id = intern_pair(&pairs, sample->stack, sample->thread);
        if (id >= paths.count)
            must(vec_push(&paths, (struct path){profile_stack(profile, sample->stack), sample->thread, {0}}));
        amount_add(&paths.items[id].amount, (struct amount){1, sample->weight});
    }
    intern_free(&pairs);
    return paths;
}

struct paths shape_paths(const struct profile *profile, const struct shape *shape)
{
    bool *is_root = shape->root ? profile_match(profile, shape->root) : NULL;
    struct paths paths = whole_paths(profile, shape->split != SPLIT_NONE);
    size_t kept = 0;
    vec_each (path, &paths) {
        struct call_stack *stack = &path->stack;
        while (is_root && stack->depth && !is_root[stack_function(profile, *stack, stack->depth - 1)])
            stack->depth--;
        if (shape->max_depth && stack->depth > shape->max_depth)
            *stack = (struct call_stack){stack->frames + stack->depth - shape->max_depth, shape->max_depth};
        if (stack->depth && path->amount.samples)
            paths.items[kept++] = *path;
    }
    paths.count = kept;
    free(is_root);
    return paths;
}
