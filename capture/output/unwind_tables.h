/* The unwind records in the dump, and where perf is to find their tables. */
#pragma once

#include "capture/output/records.h"

/* Addresses that are reserved for tables: from `next` on they are free. */
struct table_area {
    struct range range;
    uint64_t next;
};

/* Set the first two members, and zero the others. */
struct unwind_tables {
    struct records *records;
    const struct rangemap *hidden; /* where a mapping has hidden records, and may again */
    struct table_areas VEC(struct table_area) table_areas;
    struct rangemap no_table_area; /* code that none could be found for */
    struct bytes rules, tables;
};

/* Where a part's load is to be written, and what became of its tables. */
struct table_place {
    uint64_t address;
    uint32_t tail;
    bool has_tables;
};

/* Appends the unwind record of `body.parts[part]` to the dump's batch, if it gets one. `stamp` is as it goes
 * into the dump. */
struct table_place unwind_tables_put(struct unwind_tables *unwind, const struct load *load, struct body body,
                                     size_t part, uint64_t stamp);

/* Appends the unwind record of code that keeps a frame pointer. */
void unwind_tables_put_frame_pointer(struct unwind_tables *unwind, uint64_t stamp);

void unwind_tables_free(struct unwind_tables *unwind);
