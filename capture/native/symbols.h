/* The host's native symbols, found with no lock of the loader's and no malloc. For the engine only. */
#pragma once

#include "tracker.h"

/* Answers the scanner's questions about this process. */
struct surroundings symbols_surroundings(struct tracker *tracker);

/* Whether `address` lies in a loaded object's file mappings. */
bool symbols_is_native(uint64_t address);

/* Time has passed: the next question first checks whether objects were loaded or unloaded. */
void symbols_doubt(void);
