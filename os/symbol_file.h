/* The symbol table of an ELF file on disk. It is read in pieces, since node's is 10 MB with its names.
 * For the engine only. */
#pragma once

#include "os/file.h"

#include <elf.h>

struct symbol_file {
    struct file *file;
    uint64_t symbols, strings; /* where the tables start in the file */
    size_t count;
    bool full;          /* .symtab, not only the dynamic symbols */
    uint64_t code_bias; /* a function's value, less its offset in the file */
};

/* Returns 0, -ENOEXEC if the file has no symbols that we can read, or another negative errno value. */
int symbol_file_open(struct symbol_file *table, const char *path);
void symbol_file_close(struct symbol_file *table);

/* Calls `visit` for each symbol that the file defines. Returns 0 or a negative errno value. */
int symbol_file_each(const struct symbol_file *table,
                     void (*visit)(void *context, const Elf64_Sym *symbol, uint32_t index), void *context);

bool symbol_file_get(const struct symbol_file *table, uint32_t index, Elf64_Sym *symbol);

/* Copies the symbol's name, cut to fit. It is empty if it cannot be read. */
void symbol_file_name(const struct symbol_file *table, const Elf64_Sym *symbol, char *out, size_t size);
