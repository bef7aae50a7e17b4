/* Sums the stacks by the neighbours of a function's frames. */
#include "cli/profile/calls.h"

#include "cli/terminal.h"

static struct report_rows neighbours(const struct profile *profile, uint32_t function, bool are_callers)
{
    uint32_t count = profile_function_count(profile);
    struct time_spent *spent = zeroed(count, sizeof *spent);
    uint32_t *counted_in = zeroed(count, sizeof *counted_in); /* the last stack, plus 1 */
    for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
        struct call_stack stack = profile_stack(profile, id);
        for (size_t callee = 0; callee + 1 < stack.depth; callee++) {
            if (stack_function(profile, stack, callee + !are_callers) != function)
                continue;
            uint32_t other = stack_function(profile, stack, callee + are_callers);
            if (!callee)
                amount_add(&spent[other].self, profile->stack_amounts[id]);
            if (counted_in[other] != id + 1)
                amount_add(&spent[other].total, profile->stack_amounts[id]);
            counted_in[other] = id + 1;
        }
    }
    struct report_rows rows = {0};
    for (uint32_t id = 0; id < count; id++) {
        const struct profile_function *other = profile_function(profile, id);
        if (spent[id].total.samples)
            must(vec_push(&rows, (struct report_row){spent[id], other->name, .function = other}));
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
