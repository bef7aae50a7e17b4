/* What differs by instruction set: how V8's code builds and leaves its frames. Pure. */
#pragma once

#include "basics.h"

/* By DWARF number: where the interpreter keeps its bytecode, and its offset in that. */
#if defined(__aarch64__)
enum { V8_REGISTER_BYTECODE = 20, V8_REGISTER_OFFSET = 19, V8_REGISTER_LINK = 30, V8_CALL_SIZE = 0 };
#else
enum { V8_REGISTER_BYTECODE = 12, V8_REGISTER_OFFSET = 9, V8_REGISTER_LINK = 0, V8_CALL_SIZE = 8 };
#endif

/* The offset after the instruction by which a prologue sets the frame pointer. It is 0 for code that has
 * none: Sparkplug's, and code that takes over a frame. */
uint32_t v8_find_link(struct code code);

/* How many bytes a prologue has pushed at `offset`, which is below `linked`. */
uint32_t v8_pushed_before_link(uint32_t offset, uint32_t linked);

/* The same for the prologue of a builtin that is called as a JavaScript function is. It may stand anywhere.
 */
uint32_t v8_find_function_link(struct code code);

/* The offset that a conditional jump which ends at `offset` leads to, or UINT64_MAX if there is none. */
uint64_t v8_branch_target(struct code code, uint32_t offset);

/* Whether a long jump backwards, as at the end of a loop, ends at `offset`. */
bool v8_ends_loop(struct code code, uint32_t offset);

/* Whether `offset` in `code` lies between the end of the frame and the return. */
bool v8_has_unlinked(struct code code, uint64_t offset);
