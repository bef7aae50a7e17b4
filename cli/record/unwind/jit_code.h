/* One process's generated code and its runtimes' notes, followed in its growing jitdump. A function is read,
 * and its unwind rules are derived, only when a stack first passes through it. */
#pragma once

#include "cli/record/unwind/cfi.h"
#include "jitdump.h"

struct jit_code;

struct note_sink {
    void *context;
    void (*take)(void *context, uint64_t stamp, const struct jitdump_note *note);
};

/* The dump need not exist. What it says of the time before `since` belongs to another program. */
struct jit_code *jit_code_open(const char *folder, uint32_t pid, uint64_t since);
void jit_code_close(struct jit_code *code);

/* Catches up with the code as it was at `stamp`, and hands over the notes on the way. Stamps should not fall.
 */
void jit_code_advance(struct jit_code *code, uint64_t stamp, struct note_sink sink);

/* NULL where there is no function. It is valid until the next advance. */
struct generated_function *jit_code_at(struct jit_code *code, uint64_t address);

/* By the rules that the JIT registered, or else those that the function's bytes imply. NULL if neither tell.
 */
const struct cfi_rule *jit_code_rule(struct jit_code *code, struct generated_function *function,
                                     uint64_t address);

/* As process_code_line and process_code_bytes. */
uint32_t jit_code_line(struct jit_code *code, const struct generated_function *function, uint64_t address,
                       const char **file);
struct code jit_code_bytes(struct jit_code *code, const struct generated_function *function);
