/* What an instruction set gives the scanner. Each has a folder, and a row in decoder.c.
 * All else in the scanner works on the steps and effects declared here. */
#pragma once

#include "capstone_compat.h"
#include "evidence.h"

/* Linux hands out higher addresses only on request. */
enum { USER_ADDRESS_BITS = 48 };

enum trait {
    TRAIT_FLOAT = 1 << 0,
    TRAIT_VECTOR_128 = 1 << 1,
    TRAIT_VECTOR_256 = 1 << 2,
    TRAIT_VECTOR_512 = 1 << 3,
    TRAIT_VECTOR_SCALABLE = 1 << 4,
    TRAIT_MATRIX = 1 << 5,
    TRAIT_ATOMIC = 1 << 6,
    TRAIT_SYSCALL = 1 << 7,
    /* The others are not shown in names. */
    TRAIT_CONSTANT = 1 << 8, /* `target` is a constant that may be an address */
    TRAIT_SLOT = 1 << 9,     /* it loads the word at `target`, which may be an address */
    TRAIT_STACK = 1 << 10,   /* it copies or changes the stack pointer */
    TRAIT_FRAME = 1 << 11,   /* it stores or changes the frame pointer or the link register */
    TRAIT_SETS_FRAME_POINTER = 1 << 12,
    TRAIT_FRAME_LOCAL = 1 << 13, /* it uses a word just below where the frame pointer points */
    TRAIT_JOIN = 1 << 14,        /* set by the listing: more than one step leads here */
    TRAIT_LINKS = 1 << 15,       /* it takes the frame pointer from the stack pointer, or the other way */
};

/* An instruction of a function. Its size, flow and shape depend on the bytes alone, never on Capstone. */
struct step {
    struct insn insn;
    uint32_t shape; /* what it adds to the fingerprint, or 0 for nothing */
    uint16_t traits;
    /* The listing fills in the rest. */
    uint16_t next, branch; /* the steps that control may go to, or NO_STEP */
    uint16_t depth;
    uint32_t position; /* the offset, were the body's parts laid end to end */
};

/* One thing that an instruction does to the general registers, which have their DWARF numbers. */
struct effect {
    enum effect_kind {
        EFFECT_MOVE,    /* reg = base + amount */
        EFFECT_STORE,   /* the word at base + amount = reg */
        EFFECT_LOAD,    /* reg = the word at base + amount */
        EFFECT_CLOBBER, /* `amount` has a bit for each register that gets some other value */
        EFFECT_SIGN,    /* signs the return address, or takes the signature off */
    } kind;
    uint8_t reg, base;
    int64_t amount;
};

enum { MOST_EFFECTS = 4 };

/* The calling convention, in DWARF's terms. */
struct convention {
    uint8_t stack_pointer, frame_pointer, return_column;
    uint8_t call_pushes; /* bytes; 0 if the return address arrives in the register `return_column` */
    uint8_t code_alignment;
    uint32_t call_clobbers;
};

struct decode_cache;

struct isa {
    unsigned machine;
    cs_arch capstone_arch;
    cs_mode capstone_mode;
    struct convention convention;
    const struct code_evidence *evidence;
    /* The DWARF number of one of Capstone's general registers, or -1. */
    int (*register_number)(unsigned capstone_register);
    struct insn (*next)(struct decode_cache *cache, const struct code *code, size_t offset);
    /* Fills in a step's instruction, shape and traits. Returns the instruction's size. */
    size_t (*examine)(struct decode_cache *cache, const struct code *code, size_t offset, struct step *out);
    /* What a valid instruction does, in order, less what a call or return does with the return address.
     * Returns the count. */
    size_t (*effects)(struct decode_cache *cache, const struct code *code, size_t offset,
                      struct effect out[MOST_EFFECTS]);
    /* Where an indirect jump or call takes its target from: EFFECT_MOVE or EFFECT_LOAD, or else neither. */
    struct effect (*destination)(const struct code *code, size_t offset);
};

extern const struct isa isa_aarch64, isa_x86_64;

/* Those of TRAIT_STACK, TRAIT_FRAME, TRAIT_SETS_FRAME_POINTER and TRAIT_LINKS that an instruction has. */
unsigned traits_of_effects(const struct convention *convention, const struct effect *effects, size_t count);

/* What a fingerprint keeps of a constant that may be an address: all of it, a part, or this mark. */
enum { MASKED_CONSTANT = 0x10001 };
uint64_t shape_of_constant(int64_t value);

/* The same for an offset from a register. Objects are seldom larger than a page; beyond that, code reaches
 * from one address to another. */
static inline uint64_t shape_of_offset(int64_t offset)
{
    return offset > -4096 && offset < 4096 ? offset : MASKED_CONSTANT;
}

static inline uint64_t shape_mix(uint64_t shape, uint64_t value)
{
    shape = (shape ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return shape ^ shape >> 32;
}
