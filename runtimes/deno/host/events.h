/* Turns the lines of V8's log into reported symbols, and into notes for a recorder. */
#pragma once

#include "runtimes/line_stream.h"

/* Each isolate has a stream of its own. */
line_taker deno_take_line;
