/* What the files of the x86-64 scanner share.
 * Registers have their numbers in the encoding, but for those called DWARF_. */
#pragma once

#include "layout.h"
#include "scanner/isa.h"

/* The flow, flags and target of the instruction `insn`, which the host has at `address`. */
struct insn x86_classify(struct decoder *decoder, const struct x86_layout *insn, uint64_t address);

struct meaning x86_meaning(struct decoder *decoder, const struct x86_layout *insn);
