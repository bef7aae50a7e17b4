/* A rival is a veto, unless it is plainly outvoted. */
#include "capture/learned/claims.h"

/* Garbage that passes for a record may claim a hundred functions, and must not cost them their names. */
enum { OUTVOTED = 3, COMPARED_LIMIT = 1024 };

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    return compare_leading_u64(a, b) ?: (int)a->kind - (int)b->kind;
}

static void count_rivals(struct claim *a, struct claim *b)
{
    a->rivals++;
    b->rivals++;
}

static void veto(struct claim *a, struct claim *b)
{
    a->is_vetoed |= b->rivals < OUTVOTED * a->rivals;
    b->is_vetoed |= a->rivals < OUTVOTED * b->rivals;
}

static void each_rivalry(struct claims *claims, void (*visit)(struct claim *a, struct claim *b))
{
    for (size_t i = 0; i < claims->count; i++) {
        struct claim *claim = &claims->items[i];
        size_t last = MIN(claims->count, i + COMPARED_LIMIT);
        for (size_t j = i + 1; j < last && claims->items[j].range.start < claim->range.end; j++)
            if (claims->items[j].name != claim->name)
                visit(claim, &claims->items[j]);
    }
}

void claims_vote(struct claims *claims)
{
    vec_sort(claims, compare_claims);
    vec_each (claim, claims)
        claim->rivals = claim->is_vetoed = 0;
    each_rivalry(claims, count_rivals);
    each_rivalry(claims, veto);
}
