/* A CodeSourceMap of the Dart VM: steps through a function's machine code that enter and leave inlined calls,
 * and move a position in the source. */
#pragma once

#include "cursor.h"

enum { DEEPEST_DART_INLINING = 64, NO_SOURCE_OFFSET = -1 };

struct dart_position {
    uint32_t function; /* an index into the code's list of inlined functions; 0 in the outermost */
    int32_t offset;    /* of a character in the function's script, or NO_SOURCE_OFFSET */
};

/* Whether `map` can be that of `code_size` bytes of code with a list of `functions`. */
bool source_map_fits(struct cursor map, uint64_t code_size, uint64_t functions);

/* Fills in the function that was compiled, then the calls inlined at `offset` in its code. Returns how many
 * that is, which is at least 1. */
size_t source_map_look_up(struct cursor map, uint64_t offset,
                          struct dart_position out[DEEPEST_DART_INLINING]);
