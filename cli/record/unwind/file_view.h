/* A file that others may write to, mapped into our memory. What is cut off it later reads as zeros. */
#pragma once

#include "basics.h"

/* Maps all of the file into `view`, which starts zeroed, if it is longer than that. Returns whether it did.
 * The bytes may move. They can be written to, but the file does not change. */
bool file_view_grow(struct code *view, int descriptor);
/* Lets go of the pages that were read, and of what was written to them. */
void file_view_release(struct code view);
void file_view_close(struct code *view);
