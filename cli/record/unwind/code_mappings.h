/* The executable mappings of one process, and the files behind them. */
#pragma once

#include "cli/record/held_files.h"
#include "cli/record/unwind/cfi.h"
#include "rangemap.h"

/* Where one mapping has its file. */
struct file_placement {
    struct mapped_file *file; /* NULL for memory that no file backs */
    uint64_t origin;          /* where the file's first byte would be */
};

/* What the mappings say of one address. */
struct code_site {
    uint64_t address, file_offset;
    const struct mapped_file *file;
    const struct cfi_rule *rule; /* once `has_rule` is set; NULL if there is none */
    bool is_executable, is_native, has_rule;
};

/* A zeroed one is empty. */
struct code_mappings {
    struct mapped_files VEC(struct mapped_file *) files; /* also those that are mapped no more */
    struct file_placements VEC(struct file_placement) placements;
    struct rangemap by_address; /* to the index of a placement */
    struct code_site *sites;    /* a cache by address: the same return addresses are in most stacks */
};

/* Returns whether that changes anything. `held` may be NULL. */
bool code_mappings_add(struct code_mappings *mappings, struct range range, uint64_t offset,
                       const struct held_file *held);

/* `child` is empty. */
void code_mappings_inherit(struct code_mappings *child, const struct code_mappings *parent);
void code_mappings_free(struct code_mappings *mappings);

/* Valid until the next call. */
struct code_site *code_mappings_site(struct code_mappings *mappings, uint64_t address);
