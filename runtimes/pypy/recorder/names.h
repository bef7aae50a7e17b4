/* Names what PyPy's walker has copied: the ids of code objects, and addresses in generated code. */
#pragma once

#include "runtimes/frames.h"
#include "runtimes/pypy/code_map.h"
#include "runtimes/pypy/code_objects.h"

/* Each search of the library's variables takes milliseconds, so they are spaced out, and end. */
struct search_budget {
    unsigned tries;
    uint64_t next;
};

struct pypy_names {
    struct recorded_process *process;
    const struct mapped_file *library;
    struct code_map map;
    struct code_objects objects;
    struct search_budget for_layout, for_map;
    struct hashmap functions; /* by id */
};

void pypy_names_open(struct pypy_names *names, struct recorded_process *process,
                     const struct mapped_file *library);
void pypy_names_close(struct pypy_names *names);

/* Whether code objects can be named by now. */
bool pypy_names_are_ready(struct pypy_names *names, uint64_t stamp);

/* The recording's number for a code object. One that has been freed is "[freed code]". */
uint32_t pypy_function(struct pypy_names *names, uint64_t id);

/* As code_map_look_up. */
size_t pypy_ids_at(struct pypy_names *names, uint64_t address, uint64_t stamp, uint64_t *ids, size_t room);
