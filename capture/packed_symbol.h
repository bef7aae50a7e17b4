/* A reported symbol with all that it points to, as one payload in the ring. */
#pragma once

#include "reported_symbol.h"

/* Leaves out of `symbol` what does not fit in `room`, the least needed first, and returns the size of the
 * rest. */
size_t symbol_fit(struct reported_symbol *symbol, size_t room);
void symbol_pack(const struct reported_symbol *symbol, void *out);

/* Points `symbol` into the `size` bytes at `packed`, which are aligned, trusted in nothing, and followed by a
 * NUL. */
bool symbol_unpack(const void *packed, size_t size, struct reported_symbol *symbol);
