/* SBCL keeps machine code in objects on its heap: a header, constants, the instructions of one or more
 * functions, and a table of their entries. */
#pragma once

#include "runtimes/sbcl/heap.h"

struct lisp_entry {
    struct range range; /* up to the next entry */
    uint64_t name;      /* a Lisp object */
};

struct lisp_code {
    struct range range;
    struct range text;
    uint8_t *bytes; /* a copy of `range` */
    uint64_t file;  /* a Lisp string, or something else if it came from no file */
    /* Its assembly routines, which have no frames of Lisp's kind, are one object. */
    bool is_assembly;
    struct lisp_entries VEC(struct lisp_entry) entries; /* in order of address, but for assembly routines */
};

/* Fills in `heap`, of which `target` and `packages` are set, from the runtime's variables of these names at
 * these addresses. Returns whether all was found, and agrees with the code object of the assembly routines.
 */
bool lisp_heap_learn(struct lisp_heap *heap, uint64_t widetag_names, uint64_t asm_routines_start);

/* The size of the object with this header, or 0 if it is no code object. */
uint64_t lisp_code_size(const struct lisp_heap *heap, uint64_t header);

/* Reads the object that starts at `address`. Returns false, with nothing to free, unless all its parts agree.
 */
bool lisp_code_read(const struct lisp_heap *heap, uint64_t address, struct lisp_code *code);

/* The same for the one whose instructions hold `address`. */
bool lisp_code_find(const struct lisp_heap *heap, uint64_t address, struct lisp_code *code);
/* The same if it starts less than about `reach` bytes before. */
bool lisp_code_find_within(const struct lisp_heap *heap, uint64_t address, size_t reach,
                           struct lisp_code *code);

void lisp_code_free(struct lisp_code *code);

static inline struct code lisp_code_text(const struct lisp_code *code)
{
    return (struct code){code->text.start, code->bytes + (code->text.start - code->range.start),
                         range_size(code->text)};
}

/* Objects are numbered as they are made, in the upper half of the text's first word. */
static inline uint32_t lisp_code_serial(const struct lisp_code *code)
{
    uint64_t word;
    memcpy(&word, lisp_code_text(code).bytes, sizeof word);
    return word >> 32;
}
