/* Lines of the log that V8 writes under --log-code. Fields have commas between them, and escape their own.
 * Pure.
 */
#pragma once

#include "name.h"

/* Takes the first field, and its comma, off `rest`. */
struct text log_next_field(struct text *rest);

/* Takes the decimal or "0x" number that `rest` starts with off it. Gives 0 if there is none. */
uint64_t log_take_number(struct text *rest);
uint64_t log_next_number(struct text *rest);

/* Takes one character or escape off `rest`, which is not empty. Returns a byte, or a UTF-16 code unit. */
uint32_t log_take_character(struct text *rest);

/* What follows "code-creation". */
struct logged_code {
    enum { LOGGED_BUILTIN, LOGGED_BYTECODE, LOGGED_MACHINE_CODE } kind;
    struct range range;
    uint64_t function;     /* the address of its SharedFunctionInfo, or 0 */
    char name[NAME_LIMIT]; /* as in V8's perf map: "JS:*parse file:///app/orders.js:12:3" */
};

bool log_parse_code(struct text fields, struct logged_code *code);
