/* The functions of a profile. Code with one name and one origin is one function, in whichever process and
 * however often it was compiled. A zeroed table is empty. */
#pragma once

#include "cli/intern.h"

enum function_kind { FUNCTION_UNKNOWN, FUNCTION_NATIVE, FUNCTION_GENERATED };

struct function {
    const char *name;   /* clean, and never empty */
    const char *origin; /* clean: a native file's name, "[jit]" or "[unknown]" */
    enum function_kind kind;
    bool named; /* by a symbol, a runtime or a hint, not by the scanner or by its place */
};

struct functions {
    struct intern keys;
    struct function_list VEC(struct function) list;
};

/* Copies the texts, which need not be clean. */
uint32_t functions_add(struct functions *functions, struct function function);
void functions_free(struct functions *functions);

const char *function_kind_name(enum function_kind kind);

/* Which functions a user means by `text`: those of that name, else those with it as a word in their names,
 * else those with it anywhere. Returns a flag for each function, which the caller frees, or NULL for none. */
bool *functions_match(const struct functions *functions, const char *text);
