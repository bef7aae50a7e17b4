/* One list of the GDB JIT interface, followed without the debugger's breakpoint. For the engine only. */
#pragma once

#include "rangemap.h"

struct gdb_descriptor {
    uint32_t version, action;
    uint64_t relevant, first;
};

struct gdb_list {
    uint64_t address;           /* of the descriptor */
    struct gdb_descriptor seen; /* at the last look */
    struct rangemap known;      /* from an entry's address to a digest of it */
    bool unswept;               /* it changed since the last walk to its end */
    uint64_t next_sweep;
};

/* Claims the functions of the entries that are new. */
void gdb_list_poll(struct gdb_list *list, uint64_t now, bool last);
