/* Objects in a 64-bit SBCL's heap. It may change while we read, so each object is checked for its type. */
#pragma once

#include "os/target.h"

/* The low bits of a word say what it is. An object starts at a multiple of 16 with a header, whose low byte,
 * the widetag, says more. */
enum { LOWTAG_MASK = 15, INSTANCE_LOWTAG = 3, LIST_LOWTAG = 7, OTHER_POINTER_LOWTAG = 15 };
enum { LISP_WORD = sizeof(uint64_t), LISP_ALIGNMENT = 16 };

enum lisp_type {
    LISP_SYMBOL,
    LISP_CODE,
    LISP_SIMPLE_FUN,
    LISP_SIMPLE_VECTOR,
    LISP_BASE_STRING,
    LISP_CHARACTER_STRING,
    LISP_TYPES,
};

struct lisp_heap {
    struct target *target;
    uint8_t widetags[LISP_TYPES];
    uint64_t packages;        /* the address of the runtime's lisp_package_vector */
    bool has_package_in_name; /* a symbol's package is numbered above its name, not in its header */
};

/* Sets `widetags` from the runtime's table widetag_names, at `names`. Returns whether it has them all. */
bool lisp_learn_widetags(struct lisp_heap *heap, uint64_t names);

/* Learns where a symbol has its package, from one that is in a package of SBCL's own. Returns whether it did.
 */
bool lisp_learn_packages(struct lisp_heap *heap, uint64_t symbol);

bool lisp_is(const struct lisp_heap *heap, uint64_t object, enum lisp_type type);

/* The word at `index` in the object that `pointer` leads to, or 0. */
uint64_t lisp_word(const struct lisp_heap *heap, uint64_t pointer, size_t index);

/* A structure's slots, less its layout. Anything else has none, and reads as 0. */
size_t lisp_slot_count(const struct lisp_heap *heap, uint64_t instance);
uint64_t lisp_slot(const struct lisp_heap *heap, uint64_t instance, size_t index);

/* Appends a string's characters. Returns false if it is none. */
bool lisp_put_string(const struct lisp_heap *heap, uint64_t string, struct bytes *out);

/* Appends a function's name as it is written in the package CL-USER, in lower case: symbols, strings,
 * integers and lists of them. Returns false if it is anything else. */
bool lisp_put_name(const struct lisp_heap *heap, uint64_t name, struct bytes *out);

static inline bool lisp_is_fixnum(uint64_t object)
{
    return !(object & 1);
}

static inline int64_t lisp_fixnum(uint64_t object)
{
    return (int64_t)object >> 1;
}

static inline bool lisp_is_list(uint64_t object)
{
    return (object & LOWTAG_MASK) == LIST_LOWTAG;
}
