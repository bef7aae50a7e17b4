/* A host's native symbols, found with no lock of the loader's and no malloc. For the engine only. */
#pragma once

#include "capture/generators.h"

struct native_symbols;

/* All four must outlive the result, which is NULL when memory is short. */
struct native_symbols *symbols_open(struct target *target, struct tracker *tracker, const struct ring *ring,
                                    const struct generators *generators);
/* Accepts NULL. */
void symbols_close(struct native_symbols *host);

/* Answers the scanner's questions about the process. */
struct surroundings symbols_surroundings(struct native_symbols *host);

/* Whether `address` lies in a loaded object's file mappings. */
bool symbols_is_native(struct native_symbols *host, uint64_t address);

/* Time has passed: the next question first checks whether objects were loaded or unloaded. */
void symbols_doubt(struct native_symbols *host);
