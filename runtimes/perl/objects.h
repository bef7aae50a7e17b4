/* Perl's ops, stacks and values. The heads of these have not changed since 5.14, and are checked as they are
 * read. The interpreter and its contexts change often, and are searched. */
#pragma once

#include "runtimes/perl/perl.h"

enum { SVT_GV = 9, SVT_AV = 11, SVT_HV = 12, SVT_CV = 13 };

/* A PERL_SI: the contexts of the main program, or of a sort block, a handler or the like that it has called.
 */
struct perl_stack {
    uint64_t values, contexts, previous, next;
    int32_t top, capacity;
};

enum perl_context { CONTEXT_OTHER = 1, CONTEXT_BLOCK, CONTEXT_SUB, CONTEXT_EVAL, CONTEXT_SUBSTITUTION };

enum { PERL_OP_FUNCTION = 16 }; /* in an op */
enum { PERL_WORD_SIZE = 16 };   /* of the name of an op or of a context's type, with its NUL */

/* The type of the value at `address`, or 0. */
unsigned perl_type_at(struct walk *walk, uint64_t address);

bool perl_read_stack(struct walk *walk, uint64_t address, struct perl_stack *stack);

/* These go by the names that Perl gives to its own numbers. The first returns false if there is no op. */
bool perl_op_name(const struct perl_runtime *perl, struct walk *walk, uint64_t op, char *name);
bool perl_is_statement(const struct perl_runtime *perl, struct walk *walk, uint64_t op);
enum perl_context perl_context_type(struct perl_runtime *perl, struct walk *walk, uint64_t context);

uint32_t perl_line(struct walk *walk, uint64_t statement);

/* The address of the path that a statement's field holds, or 0. */
uint64_t perl_file_at(const struct perl_runtime *perl, struct walk *walk, uint64_t field);

struct perl_sub {
    uint64_t package, name; /* the addresses of their texts; `package` may be 0 */
    uint64_t hash;          /* of both */
    uint64_t start;         /* its first op */
};

bool perl_read_sub(struct walk *walk, uint64_t address, struct perl_sub *sub);

/* Finds the variables of the interpreter that this thread runs. Returns WALK_WHOLE if there is one. */
enum walk_result perl_find_variables(struct perl_runtime *perl, struct walk *walk,
                                     struct perl_variables *variables);

/* Each returns whether the layout has what it names, and learns it if not. */
bool perl_learn_file(struct perl_runtime *perl, struct walk *walk, uint64_t statement);
bool perl_learn_contexts(struct perl_runtime *perl, struct walk *walk, const struct perl_stack *stack);
bool perl_learn_sub(struct perl_runtime *perl, struct walk *walk, uint64_t context);
bool perl_learn_return_op(struct perl_runtime *perl, struct walk *walk, uint64_t context);
