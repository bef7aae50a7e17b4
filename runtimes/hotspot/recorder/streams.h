/* HotSpot's compressed streams: line tables, and the scopes that say what is inlined where. Pure. */
#pragma once

#include "cursor.h"
#include "vec.h"

/* From JDK 20 on, each byte of a number is one higher, so that none is zero. No constant says so. */
enum jvm_encoding { JVM_ENCODING_PLAIN, JVM_ENCODING_NO_ZERO };

struct jvm_line {
    uint32_t bytecode, line;
};

struct jvm_lines VEC(struct jvm_line);

/* Reads the line table of a method with `code_size` bytes of bytecode, in whichever encoding fits it. Leaves
 * `lines` empty if none does. */
void jvm_lines_parse(struct cursor table, uint32_t code_size, struct jvm_lines *lines);

/* The line of the bytecode at that index, or 0. */
uint32_t jvm_lines_find(const struct jvm_lines *lines, uint32_t bytecode);

struct jvm_scope {
    uint32_t caller;   /* the offset of the scope that this one is inlined in, or 0 */
    uint32_t method;   /* an index into the nmethod's metadata, from 1 */
    uint32_t bytecode; /* an index into the method's */
};

/* Reads the scope at the start of `stream`. */
bool jvm_scope_parse(struct cursor stream, enum jvm_encoding encoding, struct jvm_scope *scope);
