/* One list of the GDB JIT interface, followed without the debugger's breakpoint. For the engine only. */
#pragma once

#include "hashmap.h"
#include "os/target.h"
#include "registered_code.h"

/* Parses an entry that is no ELF object. Returns 0, or -ENOEXEC if it does not know the format. */
typedef int gdb_entry_parser(const uint8_t *bytes, size_t size, struct symbol_sink sink);

struct gdb_reader {
    struct target *target;
    gdb_entry_parser *parse; /* or NULL */
    struct symbol_sink sink;
    bool has_warned;
};

struct gdb_descriptor {
    uint32_t version, action;
    uint64_t relevant, first;
};

struct gdb_list {
    uint64_t address;           /* of the descriptor */
    struct gdb_descriptor seen; /* at the last scan */
    struct hashmap known;       /* from an entry's address to a digest of it */
    bool unswept;               /* it changed since the last walk to its end */
    uint64_t next_sweep;
};

/* Reports the functions of the entries that are new. */
void gdb_list_poll(struct gdb_list *list, struct gdb_reader *reader, uint64_t now, bool last);
