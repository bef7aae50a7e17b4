/* Writes frames as DWARF call frame operations.
 * They assume a CIE with the state at a function's entry, and a data alignment of -8. */
#pragma once

#include "frame.h"
#include "vec.h"

/* What a frame comes to for an unwinder. */
struct cfi_row {
    int32_t cfa_register, cfa_offset;
    int32_t cfa_loaded_from;  /* an offset from the stack pointer, or UNKNOWN */
    int32_t kept[KEPT_COUNT]; /* how far below the CFA; 0 if in its register; UNKNOWN if lost */
    int32_t is_signed;
};

struct cfi_writer {
    const struct convention *convention;
    struct bytes *out;
    struct cfi_row row;
    size_t offset;
    int error; /* 0 or -ENOMEM, which sticks */
};

struct cfi_writer cfi_writer_start(const struct convention *convention, struct bytes *out);

/* `frame` holds from `offset` on. If it is NULL or says too little, stacks end there. */
void cfi_writer_add(struct cfi_writer *writer, size_t offset, const struct frame *frame);
