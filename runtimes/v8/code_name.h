/* V8's names for code, such as "JS:*get size /my app/a.js:3:14". Pure. */
#pragma once

#include "name.h"

enum v8_tier { V8_NO_TIER, V8_IGNITION, V8_SPARKPLUG, V8_MAGLEV, V8_TURBOFAN };

struct v8_name {
    enum v8_tier tier;
    struct text function; /* empty for one that has no name */
    struct text file;     /* a path where the script is a file: URL */
    uint32_t line;        /* or 0 */
};

enum { V8_UNKNOWN_LENGTH = -1 };

/* Both the function's name and the script's may hold blanks. `script_length`, in UTF-16 code units, settles
 * where they meet. Returns false for what is not a function's name. */
bool v8_name_parse(struct text text, int64_t script_length, struct v8_name *name);

/* Without "file://". */
struct text v8_script_path(struct text script);
