/* CPython's tables from an instruction to its line. */
#pragma once

#include "runtimes/python/objects.h"

/* The line of the instruction at byte `offset`, by the table whose bytes are at `table`. Returns 0 if it has
 * none, or if the table is not of this format. */
uint32_t python_line(struct walk *walk, enum python_line_format format, struct range table,
                     uint32_t first_line, uint64_t offset);
