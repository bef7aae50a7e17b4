/* JavaScriptCore's names for compiled functions, such as "JSC-DFG: parse#EoE7sP". */
#pragma once

#include "name.h"

#define JSC_LANGUAGE "JavaScript"

struct jsc_name {
    const char *tier;
    struct text function; /* may be empty */
    const char *hash;     /* of its source, with the "#" */
};

/* Returns false for any other code. */
bool jsc_name_parse(const char *text, struct jsc_name *name);
