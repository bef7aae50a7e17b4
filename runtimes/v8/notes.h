/* What the host's part tells the recorder's. V8's objects move and die before a sample is decoded, so the
 * host copies what names and lines are made from, as it is. The recorder reads it if a sample shows the code.
 */
#pragma once

#include "basics.h"

/* A message is cut into notes, each behind this. */
struct v8_piece {
    uint64_t isolate; /* whose message it is; 0 if it is always in one piece */
    uint32_t is_first, is_last;
};

/* A message starts with its kind, as one byte. A "part" is a uint32_t and that many bytes. */
enum v8_message_kind {
    V8_SCRIPT_MESSAGE,   /* struct v8_script_message; then each line's length, as for v8_read_number */
    V8_BYTECODE_MESSAGE, /* struct v8_bytecode_message; parts: name, positions */
    V8_CODE_MESSAGE,     /* struct v8_code_message; parts: name, table, bytecode */
    V8_BUILTIN_MESSAGE,  /* any number of times: struct range; part: name */
    V8_MOVE_MESSAGE,     /* struct v8_move_message */
};

/* The host remembers which scripts it has sent in a table of fixed size, and the recorder mirrors that. */
struct v8_script_key {
    uint64_t slot, identity;
};

struct v8_script_message {
    struct v8_script_key key;
    int64_t line_offset; /* what the embedder adds to line numbers */
};

struct v8_bytecode_message {
    uint64_t object; /* tagged, as frames hold it */
    struct range bytes;
    struct v8_script_key script;
    int32_t script_length; /* of its name */
    uint32_t flag_bits;
};

/* The table holds Sparkplug's offsets or optimized code's positions. Only the first needs the bytecode, and
 * only the second is followed by a struct v8_inlined_call for each inlining id. */
struct v8_code_message {
    struct range code;
    uint64_t bytecode; /* the object of its function, or 0 */
    uint32_t flag_bits;
    uint32_t linked;        /* the offset after the instruction that sets the frame pointer, or 0 */
    uint64_t has_positions; /* the table holds positions for Sparkplug too */
};

struct v8_inlined_call {
    uint64_t call;     /* a packed position */
    uint64_t bytecode; /* of the function that is called, or 0 */
};

struct v8_move_message {
    uint64_t from, to; /* the first byte of bytecode or machine code */
};
