/* What is known of the stack frame before one instruction, and how instructions change that.
 * The CFA is DWARF's: the stack pointer's value before the call that made the frame. */
#pragma once

#include "scanner/isa.h"

#define UNKNOWN INT32_MIN

/* A value of the caller's that an unwinder needs back. */
struct kept {
    int32_t below_cfa;   /* where it is saved, or UNKNOWN */
    int32_t in_register; /* a flag, as wide as the rest so that frames compare as bytes */
};

enum { KEPT_FRAME_POINTER, KEPT_RETURN_ADDRESS, KEPT_COUNT };

/* Up to three ways to the CFA. A function that aligns its stack has only the last two. */
struct frame {
    int32_t stack;                   /* CFA = the stack pointer + `stack`, unless UNKNOWN */
    int32_t anchor, anchor_register; /* CFA = that register + `anchor`, unless UNKNOWN */
    int32_t spill, spill_at;         /* CFA = the word at the stack pointer + `spill_at`, + `spill` */
    struct kept kept[KEPT_COUNT];
    int32_t is_signed; /* the return address is */
    int32_t has_copy;  /* the frame pointer was pushed again, so its next pop is no epilogue */
};

/* The frame of a function that was just called. */
struct frame frame_at_entry(const struct convention *convention);

/* A frame that is linked into the chain of frame pointers, with nothing else known. */
struct frame frame_in_chain(const struct convention *convention);

void frame_apply(struct frame *frame, const struct convention *convention, struct effect effect);

/* A chained frame needs no other facts, and without them pushes and calls cannot change it. Drops them,
 * and returns whether the frame is chained. */
bool frame_settle(struct frame *frame, const struct convention *convention);

/* What holds of both. */
struct frame frame_meet(const struct frame *first, const struct frame *b);

/* How far below the CFA `reg` points, or UNKNOWN. */
int32_t frame_depth_of(const struct frame *frame, const struct convention *convention, unsigned reg);

/* Whether the frame pointer points at the caller's, with the return address behind it. */
bool frame_is_chained(const struct frame *frame, const struct convention *convention);
