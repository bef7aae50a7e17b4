/* The ways out of a frame, found by following control forward from an instruction. That needs no knowledge of
 * how the code was entered, or of where its function starts. */
#pragma once

#include "decoder.h"

/* A value, in terms of the registers at the first instruction. They have their DWARF numbers. */
struct traced_value {
    int64_t offset;
    uint8_t base; /* TRACED_CONSTANT for none */
    bool is_known;
    bool is_saved; /* the value is not `base` + `offset`, but the word that is there now */
};

enum { TRACED_REGISTERS = 32, TRACED_CONSTANT = TRACED_REGISTERS, MOST_EXITS = 4 };

enum exit_kind {
    EXIT_RETURN,
    EXIT_JUMP,     /* out of the given code */
    EXIT_DISPATCH, /* a jump to who knows where */
};

struct code_exit {
    enum exit_kind kind;
    uint64_t target; /* of EXIT_JUMP */
    struct traced_value return_address;
    struct traced_value registers[TRACED_REGISTERS]; /* after the jump or the return */
};

struct code_source {
    void *context;
    /* The stretch of code that holds `address`, or an empty one. Its bytes outlive the search. */
    struct code (*at)(void *context, uint64_t address);
    unsigned most_steps; /* the instructions that a search may decode */
};

/* Returns how many exits it found from `address` on. A return that is reached without a call comes first,
 * since a call may not return. */
size_t code_find_exits(struct decoder *decoder, struct code_source source, uint64_t address,
                       struct code_exit out[MOST_EXITS]);

struct call_site {
    uint8_t size;    /* 0 if there is no call */
    bool is_slot;    /* `target` is that of a word which holds the callee's address */
    bool is_sure;    /* the call itself states `target`; else other paths may join before it with another */
    uint64_t target; /* or 0 */
};

/* The call that `code` ends with. */
struct call_site code_last_call(struct decoder *decoder, struct code code);
