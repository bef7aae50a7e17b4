/* Many small reads of the host's memory, for the price of a few. For the engine only. */
#pragma once

#include "basics.h"

/* As peek, but the bytes may be a millisecond old. */
size_t glance(uint64_t address, void *out, size_t size);
