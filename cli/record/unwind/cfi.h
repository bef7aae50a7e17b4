/* DWARF call frame information, read by libdw and kept as compact rules that step up a copied stack. */
#pragma once

#include "runtimes/frames.h"

#include <elfutils/libdw.h>

/* How to get one value of the caller's. */
struct cfi_value {
    uint16_t target; /* the register that it is for */
    uint16_t base;   /* a register, or CFI_BASE_CFA */
    bool is_saved;   /* the result is not the value, but its address */
    uint16_t operation_count;
    Dwarf_Op *operations; /* an expression in place of `base` and `offset`, or NULL */
    int64_t offset;
};

enum { CFI_BASE_CFA = REGISTER_COUNT };

/* Registers that it does not list keep their values, and the stack pointer becomes the CFA. */
struct cfi_rule {
    bool is_outermost;
    bool is_signal; /* the caller was interrupted */
    uint16_t count;
    struct cfi_value cfa;
    struct cfi_value values[]; /* the program counter's first */
};

/* The rule for `address`, or NULL. `cfi` may be NULL. */
struct cfi_rule *cfi_rule_read(Dwarf_CFI *cfi, uint64_t address);

/* The rule at `offset` in generated code of `code_size` bytes, from tables that ehframe_put has laid out. */
struct cfi_rule *cfi_rule_read_tables(const uint8_t *tables, size_t size, size_t header_size,
                                      uint64_t code_size, uint64_t offset);

/* A zeroed rule with room for all registers. */
struct cfi_rule *cfi_rule_new(void);
/* Replaces it by one with no room to spare. */
struct cfi_rule *cfi_rule_shrink(struct cfi_rule *rule);
/* Accepts NULL. */
void cfi_rule_free(struct cfi_rule *rule);

/* As frame_step_by_rules. */
enum frame_step cfi_rule_apply(const struct cfi_rule *rule, struct machine_frame *frame);

/* Whether the stack is as it was at the function's entry. */
bool cfi_rule_is_frameless(const struct cfi_rule *rule);
