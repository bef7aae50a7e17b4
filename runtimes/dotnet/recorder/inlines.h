/* What .NET's JIT notes of a method under DOTNET_RichDebugInfo: the tree of the calls that it inlined, and
 * which of them each stretch of machine code is from. */
#pragma once

#include "os/target.h"
#include "vec.h"

/* An offset in a method's IL, or a special value above this. */
#define LAST_IL_OFFSET UINT32_C(0x7fffffff)

/* .NET 8 loses the links that lead through a call that it did not inline. */
#define NO_PARENT UINT32_MAX

struct inline_node {
    uint64_t method; /* the address of the runtime's MethodDesc */

    uint32_t
        parent; /* lower than the node's own index, or NO_PARENT. Node 0 is the method that was compiled. */
};

/* From `offset` in the code on, until the next. */
struct inline_stretch {
    uint32_t offset, node, il_offset;
};

struct inline_tree {
    struct VEC(struct inline_node) nodes;
    struct VEC(struct inline_stretch) stretches;
};

/* Reads the tree of the compiled method in `code`. Returns false, with `tree` empty, if there is none. */
bool inline_tree_read(struct inline_tree *tree, struct target *target, struct range code);

/* The prologue belongs to the root, at no offset in its IL. */
struct inline_stretch inline_tree_at(const struct inline_tree *tree, uint32_t offset);

void inline_tree_free(struct inline_tree *tree);
