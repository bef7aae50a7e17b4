/* V8's source position tables, which map offsets in bytecode or machine code to places in scripts. Pure. */
#pragma once

#include "cursor.h"

struct v8_position {
    int64_t in_script;   /* in UTF-16 code units, or -1 */
    int32_t inlining_id; /* an index into the code's inlining positions, or -1 in its own function */
};

/* An element of optimized code's inlining positions, as V8 has it. */
struct v8_inlining {
    uint64_t call;    /* the position of the call, for v8_position_unpack */
    int32_t function; /* an index into the code's literals, or -1 for its own function */
    int32_t padding;
};

struct v8_position_reader {
    struct cursor table;
    unsigned flag_bits; /* below each offset: 1, and from V8 14 on 2. No constant says so. */
    int64_t offset;     /* of the current entry; -1 is a function's entry */
    uint64_t packed;
};

enum { V8_MOST_FLAG_BITS = 3 };

static inline struct v8_position_reader v8_positions_open(struct code table, unsigned flag_bits)
{
    return (struct v8_position_reader){{.at = table.bytes, .left = table.size}, flag_bits, .offset = -1};
}

/* Returns false at the end. `table.failed` then says whether that came inside an entry. */
bool v8_positions_next(struct v8_position_reader *reader);

struct v8_position v8_position_unpack(uint64_t packed);
uint64_t v8_position_pack(struct v8_position position);

/* The fewest flag bits with which all offsets are below `code_size`, or 0 if it is no such table. */
unsigned v8_positions_fit(struct code table, uint64_t code_size);

/* Seven bits to a byte, the lowest first. */
uint64_t v8_read_number(struct cursor *bytes);

enum { V8_LONGEST_NUMBER = 10 };

/* Returns how many bytes it took. */
static inline size_t v8_write_number(uint8_t *out, uint64_t number)
{
    size_t size = 0;
    for (; number > 0x7f; number >>= 7)
        out[size++] = number | 0x80;
    out[size++] = number;
    return size;
}
