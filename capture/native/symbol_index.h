/* Finds a file's functions by where they start. It keeps four bytes for each symbol, and reads the rest from
 * the file when asked. For the engine only. */
#pragma once

#include "os/target.h"

struct symbol_index;

/* Indexes the file that `mapping` is of. Returns NULL if it has no symbols, is no longer at its path, or
 * would take more bytes than are left of `budget`. */
struct symbol_index *symbol_index_open(size_t *budget, struct target *target, const struct mapping *mapping);

/* Accepts NULL. */
void symbol_index_close(size_t *budget, struct symbol_index *index);

/* Copies the name of the function that starts at `address` in `mapping`, cut to fit. Returns whether there is
 * one. */
bool symbol_index_find(const struct symbol_index *index, const struct mapping *mapping, uint64_t address,
                       char *out, size_t size);
