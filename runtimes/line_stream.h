/* A stdio stream for a runtime to write its perf map or its log to. No file is behind it: each line comes to
 * us, on the thread that writes, under the stream's lock. For the host. */
#pragma once

#include "name.h"

#include <stdio.h>

/* `line` lacks its newline. `stream` is a number of the stream's own, from 1. */
typedef void line_taker(uint64_t stream, struct text line);

/* Returns NULL if there is none to be had. It calls malloc, as fopen does. With `passes_for_file`, the stream
 * has a descriptor of a regular file until it is first written, for a runtime that checks that. */
FILE *line_stream_open(line_taker *take, bool passes_for_file);
