/* What the files of the x86-64 scanner share.
 * Registers have their numbers in the encoding, but for those called DWARF_. */
#pragma once

#include "layout.h"
#include "scanner/meanings.h"

enum { DWARF_RBP = 6, DWARF_RSP = 7, DWARF_RIP = 16 };

/* Beside enum insn_flag: it takes Capstone to tell whether a compiler would emit this. */
enum { X86_RARE = 1 << 15 };

/* The flow, flags and target of the instruction `insn`, which the host has at `address`. */
struct insn x86_classify(const struct x86_layout *insn, uint64_t address);

struct meaning x86_meaning(struct decoder *decoder, const struct x86_layout *insn);

/* Whether `insn` writes the general register that VEX or EVEX adds: blsr and its kin, mulx, APX. */
static inline bool x86_writes_extra_register(const struct x86_layout *insn)
{
    return insn->map == MAP_APX || (insn->encoding >= X86_VEX && insn->map == MAP_0F38 &&
                                    (insn->opcode == 0xf3 || insn->opcode == 0xf6));
}

/* Members of struct isa. */
void x86_examine(struct code code, size_t offset, struct step *out);
size_t x86_effects(struct decoder *decoder, struct code code, size_t offset, struct effect out[MOST_EFFECTS]);
