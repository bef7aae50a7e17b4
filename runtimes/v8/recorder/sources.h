/* The name and the script of a function, read from outside. V8 has not counted the lines unless it was asked.
 */
#pragma once

#include "runtimes/v8/heap.h"

/* What V8 states beyond struct v8_layout. */
struct v8_source_layout {
    int scope_info, function_name;
};

/* Appends the string in UTF-8. Returns false if it is none that can be read. */
bool v8_read_string(struct v8_heap *heap, uint64_t string, struct bytes *out);

/* Appends the name of a compiled function, and sets the place in its script at which it starts. */
bool v8_read_function(struct v8_heap *heap, const struct v8_source_layout *layout, uint64_t function,
                      struct bytes *name, int64_t *start);

struct v8_line_ends VEC(uint64_t); /* as in struct v8_script */

/* Leaves `ends` empty if the script's text cannot be read. */
void v8_count_lines(struct v8_heap *heap, uint64_t script, struct v8_line_ends *ends);
