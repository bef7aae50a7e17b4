/* V8's JitCodeEvent, as include/v8-callbacks.h has laid it out from V8 9 to 14, and what we do with one. */
#pragma once

#include "os/loaded.h"
#include "runtimes/v8/host/messages.h"

enum v8_event_type { V8_ADDED, V8_MOVED }; /* and others, which we ignore */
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
        size_t position[3];
        const uint8_t *moved_to;
    };
    void *isolate;
};

/* Reads what the V8 in `object` says about its heap. Call it before any other. */
void v8_events_prepare(const struct loaded *object);

void v8_events_take(const struct v8_event *event);

/* While this thread's isolate takes the handler, and may list the code that it has. */
struct v8_listing {
    struct range builtins; /* as far as they were listed */
    struct v8_message message;
};

void v8_listing_begin(struct v8_listing *listing, void *isolate);
void v8_listing_end(struct v8_listing *listing);
