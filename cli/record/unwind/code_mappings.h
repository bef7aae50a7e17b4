/* The executable mappings of one process, and the files behind them. */
#pragma once

#include "cli/record/held_files.h"
#include "rangemap.h"
#include "runtimes/frames.h"

/* Where one mapping has its file. */
struct file_placement {
    struct mapped_file *file; /* NULL for memory that no file backs */
    uint64_t origin;          /* where the file's first byte would be */
};

/* A zeroed one is empty. */
struct code_mappings {
    struct mapped_files VEC(struct mapped_file *) files; /* also those that are mapped no more */
    struct file_placements VEC(struct file_placement) placements;
    struct rangemap by_address; /* to the index of a placement */
};

/* Returns whether that changes anything. `held` may be NULL. */
bool code_mappings_add(struct code_mappings *mappings, struct range range, uint64_t offset,
                       const struct held_file *held);

/* `child` is empty. */
void code_mappings_inherit(struct code_mappings *child, const struct code_mappings *parent);
void code_mappings_free(struct code_mappings *mappings);

/* NULL where nothing is executable. Valid until the next change. */
static inline const struct file_placement *code_mappings_at(const struct code_mappings *mappings,
                                                            uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&mappings->by_address, address);
    return entry ? &mappings->placements.items[entry->number] : NULL;
}
