/* The program's source files. A recording holds the size and checksum of each, so that a view shows a file's
 * text only if that is the text that ran. */
#pragma once

#include "cli/profile/profile.h"

/* Appends an EVENT_SOURCE for each file of the profile that has not changed since its first sample. */
void sources_store(const struct profile *profile, bool with_text, struct bytes *out);

/* Gives the text of `file`, as a function names it. Returns NULL, or else why there is none, in words that
 * follow the file's name. */
const char *sources_read(const struct profile *profile, const char *file, struct contents *text);
