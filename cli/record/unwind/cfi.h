/* One step up a copied stack, by DWARF call frame information. */
#pragma once

#include "sample_ring.h"

/* An .eh_frame_hdr and its .eh_frame, at the addresses that they were made for. Empty if there are none. */
struct cfi_table {
    struct code memory;
    uint64_t header;
    uint64_t serial; /* cfi_step's, and 0 at first */
};

struct frame {
    uint64_t registers[REGISTER_COUNT];
};

enum cfi_result {
    CFI_NO_RULE,   /* the table does not cover the address */
    CFI_FAILED,    /* the rule leads outside the copy of the stack */
    CFI_OUTERMOST, /* the rule says that there is no caller */
    CFI_CALLER,
    CFI_INTERRUPTED, /* the frame was a signal's, so the new program counter is no return address */
};

/* Turns `frame` into its caller's, for the last two results. `address` is where the frame stands, as the
 * table counts. */
enum cfi_result cfi_step(struct cfi_table *table, uint64_t address, struct code stack, struct frame *frame);

/* Reads the word at `address`, if `memory` holds it. */
bool memory_word(struct code memory, uint64_t address, uint64_t *word);
