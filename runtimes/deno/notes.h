/* What the host's part tells the recorder's. A note is this, and then a line of V8's log or of our own. */
#pragma once

#include "basics.h"

/* Node.js and Bun have Node-API too, but with V8's C++ interface. */
#define DENO_EXPORTS "napi_create_function"
#define DENO_LACKS "_ZN2v87Isolate10GetCurrentEv"

struct deno_note {
    uint64_t isolate;
    uint32_t linked;          /* with "code-source-info", as in struct v8_code_message */
    uint32_t bytecode_offset; /* from a tagged BytecodeArray to its first instruction, or 0 if not known */
};

/* In place of "script-source", which would put the program's text into the recording. The fields are the
 * script's id, and how long its next lines are, in UTF-16 code units. */
#define DENO_SCRIPT_LINES "script-lines"
