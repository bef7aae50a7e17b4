/* Looks a name up in a loaded object's hash table, of either kind. Every walk is bounded. */
#pragma once

#include "os/target.h"

#include <elf.h>

/* Addresses in the target, or 0. */
struct dynamic_symbols {
    struct target *target; /* only `read` is used */
    uint64_t symbols, strings, gnu_hash, sysv_hash, versions;
};

/* Finds the symbol that the object defines under `name`, in its default version. */
bool dynamic_symbols_find(const struct dynamic_symbols *tables, const char *name, Elf64_Sym *symbol);
