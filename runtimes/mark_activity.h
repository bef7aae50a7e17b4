/* Names what a stripped runtime is doing in the innermost frames of a stack, such as "[garbage collector]".
 */
#pragma once

#include "runtimes/frames.h"

#include <string.h>

/* Puts a frame of `function` around the innermost `count` frames, which become its plumbing. */
static inline void stack_mark_activity(struct unwound_stack *stack, size_t count, uint32_t function)
{
    if (!count || stack->count == DEEPEST_STACK)
        return;
    size_t outer = stack->count++ - count;
    memmove(&stack->frames[count + 1], &stack->frames[count], outer * sizeof *stack->frames);
    memmove(&stack->stack_pointers[count + 1], &stack->stack_pointers[count],
            outer * sizeof *stack->stack_pointers);
    stack->frames[count] = (struct source_frame){.function = function};
    stack->stack_pointers[count] = stack->stack_pointers[count - 1];
    while (count--)
        stack->frames[count].is_plumbing = true;
}
