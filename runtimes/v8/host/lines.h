/* Source lines of optimized code, for the jitdump. Inlined code has the file and line of its own function. */
#pragma once

#include "name.h"
#include "reported_symbol.h"
#include "runtimes/v8/heap.h"

/* Reports `symbol`, with the lines of `code`. `file` is the script of its function. */
void v8_report_with_lines(struct v8_heap *heap, const struct v8_code *code, struct text file,
                          struct reported_symbol symbol);
