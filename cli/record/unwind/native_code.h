/* The unwind tables of ELF files, each read once and only if a stack passes through the file. */
#pragma once

#include "cli/record/unwind/cfi.h"

struct native_file;

/* The same file gives the same pointer, for as long as we run. Reads nothing. */
struct native_file *native_file_get(const char *path, uint64_t inode);

/* Returns the table, which may be empty, and sets `address` to what the file calls `offset`. Returns NULL
 * if the file is readable and holds no ELF code there. */
struct cfi_table *native_file_table(struct native_file *file, uint64_t offset, uint64_t *address);
