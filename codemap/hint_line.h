/* The grammar of one line of a hint file. */
#pragma once

#include "hints.h"

/* Parses a line of UTF-8 into all of `hint` but its name, which is left in `name`, not yet clean. That is
 * empty if the line says nothing. Returns NULL, or what is wrong with the line, in words. */
const char *hint_line_parse(struct text line, struct hint *hint, struct text *name);
