/* One process's generated code, followed in its growing jitdump. Unwind rules are derived from a function's
 * bytes when a stack first passes through it, so the host does not pay for them. */
#pragma once

#include "cli/record/unwind/cfi.h"

struct jit_code;

/* The dump need not exist. */
struct jit_code *jit_code_open(const char *folder, uint32_t pid);
void jit_code_close(struct jit_code *code);

/* Catches up with the code as it was at `stamp`. Stamps should not fall. */
void jit_code_advance(struct jit_code *code, uint64_t stamp);

/* Returns the table of the function at `pc`, empty if its rules are uncertain, and sets `address` to what the
 * table calls `pc`. Returns NULL where there is no function. Valid until the next advance. */
struct cfi_table *jit_code_table(struct jit_code *code, uint64_t pc, uint64_t *address);
