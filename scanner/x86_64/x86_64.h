/* What the files of the x86-64 scanner share.
 * Registers have their numbers in the encoding, but for those called DWARF_. */
#pragma once

#include "dwarf_constants.h"
#include "form.h"
#include "scanner/decode_cache.h"

/* Of an instruction in the legacy encoding. */
struct insn_info x86_insn_info(struct decode_cache *cache, const struct x86_layout *insn);

/* Whether `insn` writes the general register that VEX or EVEX adds: blsr and its kin, mulx, APX. */
static inline bool x86_writes_extra_register(const struct x86_layout *insn)
{
    return insn->map == MAP_APX || (insn->encoding >= X86_VEX && insn->map == MAP_0F38 &&
                                    (insn->opcode == 0xf3 || insn->opcode == 0xf6));
}

static inline bool x86_loads_constant(const struct x86_layout *insn)
{
    return insn->map == MAP_PLAIN &&
           ((insn->opcode & 0xf8) == 0xb8 || (insn->opcode == 0xc7 && (insn->modrm & 0xf8) == 0xc0));
}

/* What a form's shape is combined with; 0 if both are. */
static inline uint64_t shape_of_operands(uint64_t kept, uint64_t constant)
{
    return shape_mix(kept, shape_mix(0, constant));
}

/* As `destination` and `effects` in struct isa. */
struct effect x86_destination(const struct x86_layout *insn);
size_t x86_effects(struct decode_cache *cache, const struct x86_layout *insn,
                   struct effect out[MOST_EFFECTS]);
