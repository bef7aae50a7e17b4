/* The functions and frames of a profile. A source function is one function however it ran, and other code
 * with one name and one origin is one function, in whichever process. A zeroed table is empty. */
#pragma once

#include "cli/intern.h"
#include "source_frame.h"

/* A source function that ran in several ways has the last of them. */
enum function_kind {
    FUNCTION_UNKNOWN,
    FUNCTION_NATIVE,
    FUNCTION_INTERPRETED,
    FUNCTION_GENERATED,
    FUNCTION_KINDS
};

/* The system's code is what lies under every thread of every program. */
enum code_owner { OWNER_PROGRAM, OWNER_RUNTIME, OWNER_SYSTEM };

/* In a table, texts are clean and never NULL. */
struct profile_function {
    const char *name;   /* never empty */
    const char *origin; /* a native file's name, or a word in brackets */
    enum function_kind kind;
    enum certainty certainty;    /* CERTAINTY_FINGERPRINT also for code that goes by its place */
    const char *file, *language; /* a source function is one with a language */
    uint32_t first_line;
    enum function_role role;
    enum code_owner owner; /* of native code */
};

/* A function at one of its lines, run in one way. */
struct profile_frame {
    uint32_t function, line;
    uint32_t tier; /* see functions_tier */
    enum execution execution;
    enum function_role role;
};

struct function_table {
    struct intern keys, frame_keys, tiers;
    struct function_list VEC(struct profile_function) list;
    struct profile_frames VEC(struct profile_frame) frames;
    bool has_source; /* any source function */
};

/* Copies the texts, which need not be clean, and may be NULL but for the name. A source function needs no
 * origin. */
uint32_t functions_add(struct function_table *functions, struct profile_function function);

/* Numbers the frame. It takes its tier from `tier`, which may be NULL, and is plumbing if its function is. */
uint32_t functions_add_frame(struct function_table *functions, struct profile_frame frame, const char *tier);

void functions_free(struct function_table *functions);

/* As "C2", or "". */
const char *functions_tier(const struct function_table *functions, const struct profile_frame *frame);

/* As "orders.py:12", with no line for 0; or its origin if it has no file. The caller frees it. */
char *function_place(const struct profile_function *function, uint32_t line);

const char *function_kind_name(enum function_kind kind);
const char *execution_name(enum execution execution);
const char *certainty_name(enum certainty certainty);

/* By a symbol, a runtime or a hint, not by the scanner or by its place. */
static inline bool function_is_named(const struct profile_function *function)
{
    return function->certainty != CERTAINTY_FINGERPRINT;
}

/* Which functions a user means by `text`: those of that name or function_place, else those with it as a word
 * in their names, else those with it anywhere. Returns a flag for each function, which the caller frees, or
 * NULL for none. */
bool *functions_match(const struct function_table *functions, const char *text);
