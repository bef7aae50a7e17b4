/* Instructions, reduced to what finding functions needs. One implementation for each instruction set. */
#pragma once

#include "basics.h"

enum flow {
    FLOW_INVALID, /* no instruction, or one that the end of the bytes cuts short */
    FLOW_NEXT,
    FLOW_BRANCH, /* conditional */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
    FLOW_RETURN,
    FLOW_TRAP, /* int3, ud2, hlt, brk */
};

enum insn_flag {
    INSN_NOP = 1 << 0,
    INSN_UNLIKELY = 1 << 1,   /* valid, but no compiler emits it: evidence of data */
    INSN_PROLOGUE = 1 << 2,   /* of the kind that opens a frame: saves the frame pointer, a landing pad */
    INSN_PC_OPERAND = 1 << 3, /* `target` is the address of a pc-relative operand */
    INSN_ADDRESS = 1 << 4,    /* it only makes `target` as a value: lea, adr, mov of a wide constant */
    INSN_TABLE = 1 << 5,      /* an indirect jump through a table of addresses at `target` */
};

struct insn {
    uint64_t target; /* of a direct branch, jump or call; also see the flags */
    uint8_t size;    /* at least 1, even if invalid */
    uint8_t flow;    /* enum flow */
    uint16_t flags;  /* enum insn_flag */
};

static inline bool insn_is_call(struct insn insn)
{
    return insn.flow == FLOW_CALL || insn.flow == FLOW_INDIRECT_CALL;
}

struct decoder;

/* `machine` is an ELF e_machine. Returns NULL if it is not supported, or memory is short. */
struct decoder *decoder_open(unsigned machine);
void decoder_close(struct decoder *decoder);

/* Decodes the instruction at `offset`, which is below `code.size`. */
struct insn decoder_next(struct decoder *decoder, struct code code, size_t offset);
