/* From an offset in bytecode or machine code to a line. Tables are decoded when they are first asked. */
#pragma once

#include "runtimes/v8/positions.h"
#include "runtimes/v8/recorder/catalog.h"

/* The line of a place in the script of `bytecode`, or 0. */
uint32_t v8_line_in_script(struct v8_record *bytecode, int64_t place);

/* The line of the instruction at `offset` in `bytecode`, or 0. */
uint32_t v8_line_in_bytecode(struct v8_record *bytecode, int64_t offset);

/* Where the instruction at `offset` in optimized `code` comes from. */
struct v8_position v8_position_in_code(struct v8_record *code, int64_t offset);

/* The line of the instruction at `offset` in Sparkplug's `code`, or 0. Its table has an entry for each
 * bytecode, so it takes V8's table of their `sizes`, which has a row for each width of operands. */
uint32_t v8_line_in_baseline(struct v8_record *code, int64_t offset, struct code sizes);
