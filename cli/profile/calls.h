/* Who calls one function, and whom it calls. */
#pragma once

#include "cli/profile/rows.h"

/* A row's total is the time under that call, and its self time the part of that in the callee's own code. A
 * call that is on a stack several times counts once. */
struct function_calls {
    struct report_rows callers, callees; /* the longest first */
};

struct function_calls calls_make(const struct profile *profile, uint32_t function);
void calls_free(struct function_calls *calls);
