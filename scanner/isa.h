/* What an instruction set gives the scanner. Each has a folder, and a row in decoder.c. */
#pragma once

#include "decoder.h"
#include "meanings.h"

/* Linux hands out higher addresses only on request. */
enum { USER_ADDRESS_BITS = 48 };

struct isa {
    unsigned machine;
    cs_arch capstone_arch;
    cs_mode capstone_mode;
    /* The DWARF number of one of Capstone's general registers, or -1. */
    int (*register_number)(unsigned capstone_register);
    struct insn (*next)(struct decoder *decoder, struct code code, size_t offset);
};

struct decoder {
    const struct isa *isa;
    struct meanings meanings;
};

extern const struct isa isa_x86_64;
