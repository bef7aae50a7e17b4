/* Finds PyPy's code objects by their ids, through the list of weak references that it keeps for vmprof. */
#pragma once

#include "hashmap.h"
#include "os/target.h"
#include "vec.h"

/* It holds for every process of one build, if `list` is moved along with the library. */
struct code_layout {
    uint64_t list;                 /* the static variable that points at the array of references */
    uint32_t type, string_type;    /* in the header of an object */
    unsigned id, name, file, line; /* indexes of words; `line` is 0 if unknown */
};

/* Learns the layout from the code objects that exist, given the library's static variables. */
bool code_layout_learn(struct code_layout *layout, struct target *target, struct range variables);

/* Starts zeroed, but for the first two. */
struct code_objects {
    struct target *target;
    struct code_layout layout;
    struct VEC(uint64_t) references; /* as they were when each was last followed */
    struct hashmap slots;            /* from an id to an index into those */
};

enum { CODE_TEXT_SIZE = 512 };

struct code_object {
    char name[CODE_TEXT_SIZE], file[CODE_TEXT_SIZE];
    uint32_t first_line;
};

/* Returns false if the object is gone, or the collector moved it just now. */
bool code_objects_read(struct code_objects *objects, uint64_t id, struct code_object *out);

void code_objects_free(struct code_objects *objects);
