/* DWARF's line tables, versions 2 to 5 in the 32-bit format. libdw cannot run in a host. */
#pragma once

#include "cursor.h"
#include "reported_symbol.h"
#include "vec.h"

struct line_row {
    uint64_t address;
    uint32_t line, file; /* the latter is an index into the table's files */
};

struct line_file {
    const char *folder, *name;
    size_t named_for; /* the number of the last function whose names had it, */
    uint32_t place;   /* and where */
};

/* Its texts point into the sections that it was read from. A zeroed one is empty. */
struct debug_lines {
    struct VEC(struct line_row) rows; /* by address */
    struct VEC(struct line_file) files;
    size_t functions; /* how many were described */

    /* Of the last function. */
    struct VEC(struct reported_line) lines;
    struct bytes names;
};

/* Reads a relocated .debug_line, with its .debug_line_str. A unit that is damaged gives no rows. */
void debug_lines_read(struct debug_lines *table, struct cursor section, struct cursor strings);

/* Gives `symbol` the lines in its range. They are valid until the next call. */
void debug_lines_describe(struct debug_lines *table, struct reported_symbol *symbol);

void debug_lines_free(struct debug_lines *table);
