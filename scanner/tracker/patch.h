/* Tells a patch from a new function in an old one's place. */
#pragma once

#include "growth.h"
#include "shadow.h"

struct patch_context {
    struct reader reader;
    const struct shadow *shadow;
    struct growth *growth; /* learns where the patched branches of growing functions lead */
};

/* What a change did to a function. */
enum verdict {
    VERDICT_PATCH,
    VERDICT_REWRITE,
    VERDICT_EXTENSION, /* its last instructions gave way to more */
};

/* Judges the bytes of `snapshot` in `changed` against the shadow, where they differ inside `function`, an
 * entry of the ledger. For an extension, moves `changed->start` back to where its first instruction starts.
 */
enum verdict patch_judge(const struct patch_context *context, const struct range_entry *function,
                         struct code snapshot, struct range *changed);
