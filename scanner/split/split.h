/* Groups the blocks of a sweep into functions. */
#pragma once

#include "sweep.h"

enum span_kind {
    SPAN_FUNCTION,
    SPAN_STUBS,       /* a table of them, with whatever lies between */
    SPAN_INTERPRETER, /* handlers that dispatch to each other */
};

/* Consecutive blocks that get one name. */
struct span {
    uint32_t first, last; /* indices of blocks */
    uint32_t head;        /* the last block that its name is made from: `last`, in a function */
    uint8_t kind;
    bool has_header;
};

struct spans VEC(struct span);

/* Replaces `out` by spans that hold all blocks, in order. Returns 0 or -ENOMEM. */
int split_functions(const struct sweep *sweep, struct spans *out);

/* Joins the functions that only make sense together: runs of stubs, and an interpreter's handlers.
 * `in_interpreter` says that one lies just before the code. */
void split_merge_groups(const struct sweep *sweep, bool in_interpreter, struct spans *spans);

/* How much other code may lie between an interpreter's handlers. HotSpot 17 has up to 9 KiB. */
enum { INTERPRETER_GAP = 24 << 10 };
