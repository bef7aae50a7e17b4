/* CPython's code objects, strings and bytes. Their types state most of the layout: sizes, and a table of
 * members with their offsets. */
#pragma once

#include "runtimes/learn.h"

/* The addresses of what the interpreter exports. */
struct python_exports {
    struct range runtime; /* _PyRuntime */
    uint64_t code_type, frame_type, string_type, bytes_type, list_type;
    struct range loop;
};

enum python_line_format {
    PYTHON_LINE_STARTS,    /* co_lnotab */
    PYTHON_LINE_RANGES,    /* co_linetable, as PEP 626 has it */
    PYTHON_LINE_LOCATIONS, /* co_linetable with columns, as PEP 657 has it */
};

/* All are offsets, unless they say otherwise. */
struct python_objects {
    uint32_t type, size; /* in any object, and in one of varying size */
    uint32_t type_name;
    struct {
        uint32_t name, file, first_line, lines;
        uint32_t bytecode; /* a pointer to bytes if frames are objects, and else the instructions */
        enum python_line_format line_format;
        bool is_qualified;
    } code;
    struct {
        uint32_t previous, code, position; /* all 0 unless running frames are objects */
    } frame;
    struct {
        uint32_t ascii, wide; /* the characters */
        uint32_t kind_bit;    /* the position of `kind`, `compact` and `ascii` in the state */
    } string;
    uint32_t bytes;
};

/* A string's characters. */
struct python_text {
    uint64_t address, length;
    unsigned width;
};

/* Fills in all but `string.ascii` and `string.kind_bit`. Returns false if the types do not state it. */
bool python_read_types(struct walk *walk, const struct python_exports *exports,
                       struct python_objects *objects);

/* Learns the rest from an ASCII string. */
bool python_learn_string(struct walk *walk, struct python_objects *objects, uint64_t string);

/* Whether the object's type is `type`, or the copy of it that an embedding program has. */
bool python_is_instance(struct walk *walk, const struct python_objects *objects, uint64_t object,
                        uint64_t type);

bool python_find_text(struct walk *walk, const struct python_objects *objects, uint64_t string,
                      struct python_text *text);

/* Sets `out`, of WALK_TEXT_SIZE, to the text in UTF-8. */
bool python_copy_text(struct walk *walk, struct python_text text, char *out);
