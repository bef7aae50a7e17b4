/* One symbol table of an ELF file, with indexes that are built when they are first needed. Addresses are the
 * file's own. */
#pragma once

#include "hashmap.h"
#include "rangemap.h"
#include "runtimes/frames.h"

#include <gelf.h>

/* Set `elf`, which may be NULL, and `type`; zero the rest. */
struct symbol_table {
    Elf *elf;
    unsigned type; /* SHT_DYNSYM or SHT_SYMTAB */
    bool is_open, has_names, has_addresses;
    Elf_Data *entries;
    size_t count, names_section;
    struct hashmap by_name;     /* from the name's hash to the index */
    struct rangemap by_address; /* of functions, to the index */
};

size_t symbol_table_size(struct symbol_table *table);

/* These return false unless the file defines such a function or variable. */
bool symbol_table_get(struct symbol_table *table, size_t index, struct file_symbol *symbol);
bool symbol_table_find(struct symbol_table *table, const char *name, struct file_symbol *symbol);
bool symbol_table_at(struct symbol_table *table, uint64_t address, struct file_symbol *symbol);
