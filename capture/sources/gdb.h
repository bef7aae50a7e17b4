/* The GDB JIT interface, which LLVM and others fill: finds the descriptor in each object that defines one. */
#pragma once

#include "capture/generators.h"
#include "capture/sources/gdb_list.h"
#include "os/loaded.h"

/* Set the first three members, and zero the others. */
struct gdb_source {
    struct gdb_reader reader;
    const struct ring *ring;
    const struct generators *generators;
    struct gdb_lists VEC(struct gdb_list) lists;
    struct hashmap searched; /* the objects' dynamic sections, and whether their files were read too */
    struct loaded last_loaded;
    uint32_t generators_seen;
};

/* Reports the functions that are new. `last` says that the process may end now. */
void gdb_source_poll(struct gdb_source *gdb, uint64_t now, bool last);
void gdb_source_free(struct gdb_source *gdb);
