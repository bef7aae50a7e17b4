/* Sums the stacks by the neighbours of a function's frames. */
#include "cli/profile/calls.h"

#include "cli/terminal.h"

static bool is_guess(const struct profile *profile, struct call_stack stack, size_t index)
{
    return strcmp(profile_function(profile, stack_function(profile, stack, index))->origin, GUESSED_NAME) ==
           0;
}

/* A function has two tallies: for the calls that are known, and for those that are guessed. */
static struct report_rows neighbours(const struct profile *profile, uint32_t function, bool are_callers)
{
    size_t count = 2 * (size_t)profile_function_count(profile);
    struct time_spent *spent = zeroed(count, sizeof *spent);
    uint32_t *counted_in = zeroed(count, sizeof *counted_in); /* the last stack, plus 1 */
    for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
        struct call_stack stack = profile_stack(profile, id);
        for (size_t callee = 0, caller; callee + 1 < stack.depth; callee = caller) {
            bool is_guessed = callee + 2 < stack.depth && is_guess(profile, stack, callee + 1);
            caller = callee + 1 + is_guessed;
            if (stack_function(profile, stack, are_callers ? callee : caller) != function)
                continue;
            uint32_t other = 2 * stack_function(profile, stack, are_callers ? caller : callee) + is_guessed;
            if (!callee)
                amount_add(&spent[other].self, profile->stack_amounts[id]);
            if (counted_in[other] != id + 1)
                amount_add(&spent[other].total, profile->stack_amounts[id]);
            counted_in[other] = id + 1;
        }
    }
    struct report_rows rows = {0};
    for (uint32_t id = 0; id < count; id++) {
        const struct profile_function *other = profile_function(profile, id / 2);
        if (spent[id].total.samples)
            must(vec_push(
                &rows, (struct report_row){spent[id], other->name, .function = other, .is_guessed = id % 2}));
    }
    rows_sort(&rows, ORDER_TOTAL);
    free(counted_in);
    free(spent);
    return rows;
}

struct function_calls calls_make(const struct profile *profile, uint32_t function)
{
    return (struct function_calls){neighbours(profile, function, true), neighbours(profile, function, false)};
}

void calls_free(struct function_calls *calls)
{
    rows_free(&calls->callers);
    rows_free(&calls->callees);
}
