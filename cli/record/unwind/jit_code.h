/* The generated functions that one process's stacks have passed through. Only for those are names and lines
 * read, and unwind rules derived. */
#pragma once

#include "cli/record/unwind/derived_cfi.h"
#include "cli/record/unwind/live_dump.h"

/* Set `dump`, and zero the rest. */
struct jit_code {
    struct live_dump *dump;
    struct hashmap functions; /* by dump and load */
};

/* Releases the dump too. */
void jit_code_free(struct jit_code *code);

/* Call after any of its dumps was reloaded. Forgets the functions that are no longer in them. */
void jit_code_renumber(struct jit_code *code);

/* NULL where there is no function. */
struct generated_function *jit_code_at(struct jit_code *code, uint64_t address);

/* By the rules that the JIT registered, or else those that the function's bytes imply. NULL if neither tell.
 */
const struct cfi_rule *generated_function_rule(const struct generated_function *known, uint64_t address);

/* What is known of the frames at one address for which no rule holds. It starts zeroed. */
struct frame_memo {
    bool has_exits;
    struct exit_rules exits;
    /* From searches of the stack: */
    bool has_slot, slot_varies;
    uint32_t slot;        /* how far above the lowest place for it the return address was */
    uint32_t record_hits; /* how often in a row it was in the frame pointer's record */
};

/* As exit_rules_derive, and it sets the source's `most_steps`. */
struct exit_rules generated_function_exits(const struct generated_function *known, struct code_source source,
                                           uint64_t address);

struct frame_memo *generated_function_memo(const struct generated_function *known, uint64_t address);

/* As process_code_line and process_code_bytes. */
uint32_t generated_function_line(const struct generated_function *known, uint64_t address, const char **file);
struct code generated_function_bytes(const struct generated_function *known);
