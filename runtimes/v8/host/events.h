/* V8's JitCodeEvent, as include/v8-callbacks.h has laid it out from V8 9 to 14. */
#pragma once

#include "reported_symbol.h"

enum v8_event_type { V8_ADDED, V8_MOVED, V8_REMOVED, V8_POSITION, V8_POSITIONS_START, V8_POSITIONS_END };
enum v8_code_type { V8_BYTECODE, V8_JIT_CODE, V8_WASM_CODE };

struct v8_event {
    enum v8_event_type type;
    enum v8_code_type code_type;
    const uint8_t *code;
    size_t size;
    void *script;
    void *user_data;
    const void *wasm_source;
    union {
        struct {
            const char *text;
            size_t size;
        } name;
        struct {
            size_t offset, position; /* in the code, and in the script */
            int type;
        } position;
        const uint8_t *moved_to;
    };
    void *isolate;
};

/* UnboundScript::GetLineNumber. Lines count from 0. */
typedef int v8_line_of(void *script, int position);

/* Takes one of the three kinds of event on positions, which come before their code's V8_ADDED. */
void v8_lines_note(struct v8_event *event);

/* Posts `claim`, which is for `event`, with the lines that were noted for its code. */
void v8_lines_post(const struct v8_event *event, v8_line_of *line_of, struct reported_symbol claim);
