/* What records say about code, and the vote among them. */
#pragma once

#include "intern.h"
#include "learned.h"

enum claim_kind {
    CLAIM_EXACT,    /* the record gives its range */
    CLAIM_FUNCTION, /* it is about the scanner's function that starts with `range` */
    CLAIM_INSIDE,   /* it points into such a function: enough to object, but not to name */
    CLAIM_HELD,     /* the name that the code has from an earlier vote */
};

struct claim {
    struct range range;
    uint64_t record, origin; /* where its anchor is, and where its path's loads start */
    uint32_t name, scope;    /* in a table of texts; the scope may be NO_ID */
    uint32_t path, rivals;
    enum claim_kind kind;
    bool is_vetoed;
};

struct claims VEC(struct claim);

/* Sorts them by address, and sets `is_vetoed` in each that overlaps one with another name. */
void claims_vote(struct claims *claims);
