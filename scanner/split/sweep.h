/* One pass over new bytes, which finds the stretches of instructions in them, what lies between
 * those, and what refers to what. */
#pragma once

#include "probe.h"
#include "vec.h"

/* How a byte is referred to. It is named by an instruction that makes its address. */
enum mark { MARK_BRANCHED = 1, MARK_JUMPED = 2, MARK_CALLED = 4, MARK_READ = 8, MARK_NAMED = 16 };
enum { MARK_RUNS = MARK_BRANCHED | MARK_JUMPED | MARK_CALLED };

/* What lies before a block. */
enum gap { GAP_NOPS = 1, GAP_TRAPS = 2, GAP_ZEROS = 4, GAP_DATA = 8, GAP_READ = 16 /* by earlier code */ };

enum block_trait {
    BLOCK_PROLOGUE = 1,
    BLOCK_SAVES = 2, /* it starts by saving some register */
    BLOCK_CALLS = 4,
    BLOCK_DISPATCHES = 8, /* it ends as an interpreter's handlers do */
};

/* Instructions up to one that control does not pass. Branches may enter and leave it anywhere. */
struct block {
    uint32_t start, end; /* offsets */
    uint32_t edges;      /* the index of its first; the next block's ends them */
    uint32_t paddings;   /* how many blocks up to this one have nops before them */
    uint16_t pool;       /* the size of the constants right behind it that it, or code before it, reads */
    uint8_t length;      /* in instructions, up to 255 */
    uint8_t exit;        /* the last one's enum flow: FLOW_NEXT where it runs into something else */
    uint8_t gap, traits;
};

/* A branch, a jump, or with FLOW_NEXT an instruction that makes an address not far ahead. */
struct edge {
    uint64_t target;
    uint32_t end; /* the offset behind the instruction */
    uint8_t flow;
};

/* A zeroed one with a reader is ready, and can be used again and again. */
struct sweep {
    struct reader reader;
    struct code code;
    struct bytes marks; /* an enum mark for each byte */
    struct blocks VEC(struct block) blocks;
    struct edges VEC(struct edge) edges;
};

/* Sweeps `code`, which is under 4 GiB. Behind its first `fresh` bytes, only what control reaches from
 * those counts. Returns 0 or -ENOMEM. */
int sweep_code(struct sweep *sweep, struct code code, size_t fresh);

/* Frees the memory, and keeps the reader. */
void sweep_free(struct sweep *sweep);

/* A view of the edges of the blocks from `first` to `last`. */
static inline struct edges sweep_edges(const struct sweep *sweep, const struct block *first,
                                       const struct block *last)
{
    size_t end = last == &sweep->blocks.items[sweep->blocks.count - 1] ? sweep->edges.count : last[1].edges;
    return (struct edges){sweep->edges.items + first->edges, end - first->edges, 0};
}

/* Whether `block` only sets a register or two and leaves by a jump, a trap or a call that stays away. */
static inline bool block_is_stub(const struct block *block)
{
    return block->length <= 3 && block->exit != FLOW_RETURN && !(block->traits & BLOCK_PROLOGUE);
}
