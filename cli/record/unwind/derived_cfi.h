/* Unwind tables for code that has none, derived from its instructions by the scanner. */
#pragma once

#include "cli/record/unwind/cfi.h"
#include "function.h"

/* As ehframe_put lays them out. Empty if the rules are uncertain. */
struct code_tables {
    struct bytes bytes;
    size_t header_size;
};

/* The tables of `body.parts[part]`. */
struct code_tables code_tables_derive(struct body body, size_t part);

/* The rule at `offset` in the code of `code_size` bytes that `tables` are for, or NULL. */
struct cfi_rule *code_tables_rule(const struct code_tables *tables, uint64_t code_size, uint64_t offset);
