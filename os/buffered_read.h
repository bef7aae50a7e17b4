/* Many small reads of the host's memory, for the price of a few. For the engine only. */
#pragma once

#include "basics.h"

/* As safe_read, but the bytes may be a millisecond old. */
size_t buffered_read(uint64_t address, void *out, size_t size);
