/* The objects that Julia has registered for GDB. It adds them at the front of the list and never frees one,
 * so they can be read late, and only those with a sample are read whole. */
#pragma once

#include "os/target.h"
#include "rangemap.h"
#include "runtimes/julia/recorder/debug_info.h"

struct jit_object {
    struct range bytes; /* in the process; empty once they were read */
    struct debug_info *info;
};

/* A descriptor, and the newest of its entries that we have indexed. */
struct jit_object_list {
    uint64_t descriptor, newest;
};

/* Starts zeroed, but for `target` and the descriptors. */
struct jit_objects {
    struct target *target;
    struct VEC(struct jit_object_list) lists;
    struct VEC(struct jit_object) objects;
    struct rangemap code; /* to an index into `objects` */
};

/* The DWARF of the object that has code at `address`, or NULL. */
struct debug_info *jit_objects_find(struct jit_objects *objects, uint64_t address);

void jit_objects_free(struct jit_objects *objects);
