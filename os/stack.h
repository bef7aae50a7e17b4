/* Stacks of our own, and what the current one says about a signal handler. */
#pragma once

#include "basics.h"

enum { STACK_SIZE = 1 << 20 };

struct stack {
    char *base;
    size_t size;
};

/* Maps a stack with a guard below it. */
bool stack_map(struct stack *stack, size_t size);

/* Calls `function` on `stack`; on a machine that we have no switch for, on the current one. */
void stack_call(const struct stack *stack, void (*function)(void));

/* Whether this thread seems to be inside a signal handler. It errs towards yes. */
bool stack_in_signal_handler(void);
