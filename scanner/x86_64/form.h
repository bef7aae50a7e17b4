/* All that follows from an x86-64 instruction's head: its bytes before the displacement and the immediate.
 * Generated code repeats a few thousand heads, so each is worked out once and cached. */
#pragma once

#include "layout.h"

struct decode_cache;

/* The tail is the eight bytes behind the head. Its first field is the displacement, if there is one. */
struct x86_form {
    uint64_t key;
    uint64_t kept;  /* the bits of the tail that go into the shape as they are */
    uint32_t shape; /* of the head, or 0 if the instruction has none */
    uint16_t flags, traits;
    uint8_t size, flow, head;
    uint8_t first_size;
    int8_t has_target, is_relative; /* 0 or -1: the first field gives the target; from the end */
    bool has_wide_offset;           /* of four bytes, from a base register */
    uint8_t constant_size;          /* of an immediate that may be an address, or 0 */
};

/* Beside enum insn_flag: Capstone does not know it, or calls it privileged. Listings ignore this. */
enum { X86_DOUBTFUL = 1 << 15 };

enum { X86_FORM_BITS = 12 };

/* Starts zeroed. */
struct x86_forms {
    struct x86_form slots[1 << X86_FORM_BITS];
};

/* Each fills in its part of a zeroed form, in this order. */
void x86_form_classify(struct x86_form *form, struct decode_cache *cache, const struct x86_layout *insn);
void x86_form_find_traits(struct x86_form *form, struct decode_cache *cache, const struct x86_layout *insn);
void x86_form_find_shape(struct x86_form *form, const struct x86_layout *insn);
