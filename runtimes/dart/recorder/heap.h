/* Reads the Dart VM's objects. Their layouts are not stated, so a field is found by what it leads to. A value
 * here is a tagged pointer, as the VM's fields and frames hold it. */
#pragma once

#include "os/target.h"
#include "vec.h"

/* Starts zeroed, but for `target`. The first function that checks out teaches the rest. */
struct dart_heap {
    struct target *target;
    unsigned class_shift; /* of the class id in an object's tags; 0 until learned */
    unsigned size_shift;  /* of the size in a header of instructions */
    uint32_t code_class, instructions_class, function_class, string_class;
};

struct dart_code {
    uint64_t instructions, owner;
    struct range range;
    bool is_optimized;
    struct bytes source_map; /* empty if it has none */
    struct VEC(uint64_t) inlined;
};

struct dart_function {
    struct bytes name; /* qualified, with a NUL behind it */
    uint64_t script;   /* or 0 */
    bool is_forwarder; /* the VM made it to call the function of the same name */
};

struct dart_script {
    struct bytes path; /* or URL, with a NUL behind it */
    struct VEC(uint32_t) line_starts;
};

/* Each returns false, with nothing to free, if `value` is no such object. Code must hold `address`. */
bool dart_read_code(struct dart_heap *heap, uint64_t value, uint64_t address, struct dart_code *code);
bool dart_read_function(struct dart_heap *heap, uint64_t value, struct dart_function *function);
bool dart_read_script(struct dart_heap *heap, uint64_t value, struct dart_script *script);

/* Adds the lines to a script that was read from `value`, if the VM has loaded them. */
void dart_read_lines(struct dart_heap *heap, uint64_t value, struct dart_script *script);

/* Whether `value` is still, or again, the object that `code` was read from. */
bool dart_code_is_at(struct dart_heap *heap, uint64_t value, const struct dart_code *code);

/* The line that holds the character at `offset`, or 0. */
uint32_t dart_script_line(const struct dart_script *script, int32_t offset);

void dart_code_free(struct dart_code *code);
void dart_script_free(struct dart_script *script);
