/* The DWARF expressions that call frame information uses: in PLTs, signal frames and realigned frames. */
#pragma once

#include "runtimes/frames.h"

#include <elfutils/libdw.h>

/* Returns false at an operation that it does not know, such as a branch, or memory outside the stack. */
bool expression_evaluate(const Dwarf_Op *operations, size_t count, struct machine_frame *frame, uint64_t cfa,
                         uint64_t *result);
