/* The walker for Perl 5, with or without threads. */
#pragma once

#include "runtimes/learn.h"

/* Each is 0 until a stack is sampled that shows it. */
struct perl_layout {
    _Atomic uint16_t op, statement, stack; /* in an interpreter: PL_op, PL_curcop and PL_curstackinfo */
    _Atomic uint16_t file;                 /* in a statement */
    _Atomic uint16_t context_size;
    _Atomic uint16_t caller, sub, return_op; /* in a context */
    _Atomic uint8_t context_types[16];       /* an enum perl_context, by the low bits of its first byte */
};

struct perl_runtime {
    struct range code;

    /* What the image exports. */
    uint64_t op_names, block_types; /* PL_op_name and PL_block_type */
    uint64_t first_interpreter;     /* PL_curinterp */
    struct perl_variables {
        uint64_t op, statement, stack;
    } plain;             /* without threads, the interpreter's variables are global */
    uint64_t plain_jump; /* and so is PL_top_env */

    struct perl_layout layout;
};

enum walk_result perl_walk(struct perl_runtime *perl, struct walk *walk);
