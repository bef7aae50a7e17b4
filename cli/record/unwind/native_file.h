/* A file that some process has mapped: its bytes, its segments and its unwind rules. Processes share it. */
#pragma once

#include "cli/record/unwind/cfi.h"
#include "cli/record/unwind/symbol_table.h"

/* The same file gives the same pointer, for as long as we run. One that cannot be read is empty. */
struct native_file *native_file_get(uint32_t held_number);

/* What the file calls the byte at `offset`: its address in an ELF file's code, or else the offset itself. */
uint64_t native_file_address(const struct native_file *file, uint64_t offset);

bool native_file_is_elf(const struct native_file *file);

/* Whether `offset` lies in an executable segment. */
bool native_file_has_code(const struct native_file *file, uint64_t offset);

/* The rule for the instruction that holds `offset`, or NULL. */
const struct cfi_rule *native_file_rule(struct native_file *file, uint64_t offset);

/* These go by the file's own addresses, and give empty code if there is none. */
struct code native_file_segment(const struct native_file *file, uint64_t address);
struct code native_file_function(struct native_file *file, uint64_t address);

struct symbol_table *native_file_exports(struct native_file *file);
