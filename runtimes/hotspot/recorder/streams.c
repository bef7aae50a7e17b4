#include "runtimes/hotspot/recorder/streams.h"

/* UNSIGNED5: up to five bytes, each but the last at least FIRST_HIGH_BYTE and worth six more bits. */
enum { LONGEST_NUMBER = 5, FIRST_HIGH_BYTE = 192, BITS_PER_BYTE = 6 };

/* An entry of a line table is one byte with both differences, or an escape and two signed numbers. */
enum { LINES_END = 0, LINES_ESCAPE = 0xff, LINE_BITS = 3 };

static uint32_t read_unsigned(struct cursor *stream, enum jvm_encoding encoding)
{
    uint32_t sum = 0, lowest = encoding == JVM_ENCODING_NO_ZERO;
    for (int i = 0; i < LONGEST_NUMBER; i++) {
        uint32_t byte = cursor_get(stream, uint8_t);
        stream->failed |= byte < lowest;
        sum += (byte - lowest) << (BITS_PER_BYTE * i);
        if (byte < FIRST_HIGH_BYTE)
            break;
    }
    return sum;
}

static uint32_t read_signed(struct cursor *stream, enum jvm_encoding encoding)
{
    uint32_t number = read_unsigned(stream, encoding);
    return (number >> 1) ^ -(number & 1);
}

/* The wrong encoding turns each difference's sign, which soon leads out of the method or the file. */
static bool parse_lines_as(enum jvm_encoding encoding, struct cursor table, uint32_t code_size,
                           struct jvm_lines *lines)
{
    struct jvm_line entry = {0};
    for (uint8_t byte; (byte = cursor_get(&table, uint8_t)) != LINES_END;) {
        entry.bytecode += byte == LINES_ESCAPE ? read_signed(&table, encoding) : (uint32_t)byte >> LINE_BITS;
        entry.line += byte == LINES_ESCAPE ? read_signed(&table, encoding) : byte & ((1U << LINE_BITS) - 1);
        if (entry.bytecode > code_size || entry.line > UINT16_MAX || vec_push(lines, entry))
            return false;
    }
    return !table.failed;
}

void jvm_lines_parse(struct cursor table, uint32_t code_size, struct jvm_lines *lines)
{
    for (enum jvm_encoding encoding = JVM_ENCODING_PLAIN; encoding <= JVM_ENCODING_NO_ZERO; encoding++) {
        if (parse_lines_as(encoding, table, code_size, lines))
            return;
        lines->count = 0;
    }
}

uint32_t jvm_lines_find(const struct jvm_lines *lines, uint32_t bytecode)
{
    const struct jvm_line *best = NULL; /* the table is in no particular order */
    vec_each (entry, lines)
        if (entry->bytecode <= bytecode && (!best || entry->bytecode > best->bytecode))
            best = entry;
    return best ? best->line : 0;
}

bool jvm_scope_parse(struct cursor stream, enum jvm_encoding encoding, struct jvm_scope *scope)
{
    scope->caller = read_unsigned(&stream, encoding);
    scope->method = read_unsigned(&stream, encoding);
    /* 0 stands for the method's entry, before its first bytecode. */
    scope->bytecode = MAX(read_unsigned(&stream, encoding), 1U) - 1;
    return !stream.failed && scope->method;
}
