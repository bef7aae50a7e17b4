/* Ruby's execution context: the control frames of one thread or fiber, and its tags on the C stack. */
#pragma once

#include "runtimes/ruby/code.h"

/* How each starts. */
struct ruby_context {
    uint64_t stack, stack_words, frame, tag;
};
struct ruby_frame {
    uint64_t pc, sp, sequence, self, environment;
};

/* The words at and below a frame's environment. */
struct ruby_environment {
    uint64_t method, outer, flags;
};

enum ruby_frame_kind {
    RUBY_NO_FRAME = 0,
    RUBY_METHOD_FRAME = 0x1111,
    RUBY_BLOCK_FRAME = 0x2222,
    RUBY_CLASS_FRAME = 0x3333,
    RUBY_TOP_FRAME = 0x4444,
    RUBY_C_METHOD_FRAME = 0x5555,
    RUBY_C_BLOCK_FRAME = 0x6666,
    RUBY_EVAL_FRAME = 0x7777,
    RUBY_RESCUE_FRAME = 0x7888,
    RUBY_DUMMY_FRAME = 0x7999,
};

enum { RUBY_IS_LOCAL = 0x2, RUBY_IS_ENTRY = 0x20 };
enum { LARGEST_RUBY_FRAME = 96 };

/* All are offsets or sizes. */
struct ruby_context_layout {
    uint32_t variable; /* in the thread's variables */
    uint32_t frame_size;
    uint32_t outer_tag; /* 0 if it was not found */
    /* From a context by its thread and its ractor to the context that holds the lock. 0 if not found. */
    uint32_t thread, ractor, running;
    struct ruby_code_layout code;
};

/* Returns the address of this thread's context, or 0. */
uint64_t ruby_read_context(struct walk *walk, const struct ruby_exports *exports,
                           const struct ruby_context_layout *layout, struct ruby_context *context);

static inline uint64_t ruby_stack_end(const struct ruby_context *context)
{
    return context->stack + context->stack_words * sizeof(uint64_t);
}

enum ruby_frame_kind ruby_read_environment(struct walk *walk, uint64_t address,
                                           struct ruby_environment *environment);

/* Succeeds on a thread that runs Ruby code. */
bool ruby_learn_context(struct walk *walk, const struct ruby_exports *exports,
                        struct ruby_context_layout *layout);

/* Where a jump to the innermost tag resumes, or 0. While Ruby code runs, that is the interpreter's entry. */
uint64_t ruby_entry_address(struct walk *walk, const struct ruby_exports *exports,
                            const struct ruby_context *context);

/* Gives the entries among the pushed frames their anchors. `entry_address` may be 0. */
void ruby_anchor_entries(struct walk *walk, const struct ruby_context_layout *layout,
                         const struct ruby_context *context, uint64_t entry_address, bool is_whole);

bool ruby_holds_lock(struct walk *walk, const struct ruby_exports *exports,
                     const struct ruby_context_layout *layout, uint64_t context);
