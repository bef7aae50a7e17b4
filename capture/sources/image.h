/* Code that a runtime loads in bulk as it starts, from a saved image of its heap. */
#pragma once

#include "os/target.h"
#include "registered_code.h"

/* Reports the image's functions, if the process has one. Returns false if it is still being loaded: the first
 * scan then waits a little, and the lister is asked again. */
typedef bool image_lister(struct target *target, struct symbol_sink sink);
