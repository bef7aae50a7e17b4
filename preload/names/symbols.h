/* The host's native symbols, found with no lock of the loader's and no malloc. For the engine only. */
#pragma once

#include "function.h"

/* Answers the scanner's questions about this process. */
extern const struct surroundings host_surroundings;

/* The file name, without its folder, of the loaded object that holds `address`, or NULL. Valid until
 * the next call. */
const char *symbols_object_name(uint64_t address);

/* Time has passed: the next question first checks whether objects were loaded or unloaded. */
void symbols_doubt(void);
