/* Tells from a runtime's own symbols when it collects or compiles, and says so in the stack. For the
 * recorder. */
#pragma once

#include "hashmap.h"
#include "runtimes/frames.h"

struct runtime_activity {
    const char *name;           /* as "[garbage collector]"; NULL ends a list */
    const char *const *symbols; /* parts of the mangled names of the functions that do it, up to a NULL */
};

/* For one process. The map starts empty. */
struct activity_finder {
    const struct runtime_activity *activities;
    const char *language;
    struct recorded_process *process;
    const struct mapped_file *file;
    struct hashmap by_address; /* to the activity, or NULL */
    bool is_self_hosted;       /* its activities call functions that are written in its own language */
    /* For a stripped file whose symbols are known otherwise; or NULL. Its decoder may have named the frames.
     */
    const char *(*symbol_at)(void *context, uint64_t address);
    void *context;
    /* The file is stripped: an activity's `symbols` are parts of strings that its functions refer to. */
    bool goes_by_strings;
};

/* Marks the innermost activity among the frames that lie inside the program's innermost function. */
void activity_finder_mark(struct activity_finder *finder, struct unwound_stack *stack);
