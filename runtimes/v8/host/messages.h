/* Writes the messages of notes.h, in V8's code events. */
#pragma once

#include "name.h"
#include "runtimes/v8/heap.h"
#include "runtimes/v8/notes.h"

enum { V8_PIECE_SIZE = 4096 };

struct v8_message {
    size_t size;
    struct v8_piece piece;
    uint8_t bytes[V8_PIECE_SIZE];
};

/* A new isolate may have the address of a dead one. Its `serial` differs. */
struct v8_sender {
    struct v8_heap *heap;
    uint64_t isolate, serial;
};

/* `script` has no lines if they are unknown. */
void v8_send_bytecode(const struct v8_sender *sender, uint64_t object, struct range bytes, struct text name,
                      const struct v8_script *script);
void v8_send_code(const struct v8_sender *sender, struct code instructions, struct text name,
                  const struct v8_code *code);
void v8_send_move(uint64_t from, uint64_t to);

/* There are thousands of builtins, so they share a message. */
void v8_builtins_begin(struct v8_message *message, uint64_t isolate);
void v8_builtins_add(struct v8_message *message, struct range range, struct text name);
void v8_builtins_end(struct v8_message *message);
