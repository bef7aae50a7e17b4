/* Functions that are compiled a block at a time. Each starts with branches to stubs, which lie apart from
 * it; when one is taken, the block is appended to whatever was compiled last, and the branch is patched. */
#pragma once

#include "ledger.h"
#include "scanner/split/split.h"

struct growth {
    struct ledger *ledger;
    const struct sweep *sweep; /* of the new code that is being judged */
    struct rangemap linked;    /* where growing functions have just been seen to branch, to from where */
};

/* Whether the swept code, whose functions would be `spans`, is made of blocks of growing functions. */
enum growth_verdict {
    GROWTH_NONE,
    GROWTH_READY,
    GROWTH_UNLINKED, /* the branch that leads to it may come in the next scan */
};
enum growth_verdict growth_judge(const struct growth *growth, const struct spans *spans);

/* Reports the swept code, block by block, as parts of the functions that lead to it. */
void growth_report(struct growth *growth);

/* Notes that the growing function with code at `source` leads to `target`. */
void growth_link(struct growth *growth, uint64_t source, uint64_t target);
