/* The last way to a caller: looks up the stack for a return address that is still live. */
#pragma once

#include "cli/record/unwind/stack_walk.h"

struct search_result {
    enum frame_step step; /* as step_by_code has it */
    /* It is, unless the frame pointer leads there past no other return address, or a rule or a way out has
     * led to the same return address at the same distance. */
    bool is_guess;
};

struct search_result stack_search(struct stack_walk *walk);
