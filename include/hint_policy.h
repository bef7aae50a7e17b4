/* When a hint's name is certain, and which code it is for. The library, the recorder and the views all ask
 * here. */
#pragma once

#include "hashmap.h"
#include "hints.h"

#define HINT_UNCERTAIN "?"

/* A function that has some fingerprint. */
struct shape_holder {
    uint64_t address;
    uint64_t identity; /* what its runtime knows it by, wherever it is; or 0 */
};

/* Who has each fingerprint, in one process. A zeroed one is empty. */
struct shape_holders {
    struct hashmap by_fingerprint;
    struct shape_holder_list VEC(struct shape_holder) list;
};

/* The one holder of `fingerprint` so far. NULL if it has none, or is shared. Valid until the next change. */
const struct shape_holder *shape_holders_only(const struct shape_holders *holders, uint64_t fingerprint);

/* A holder at another address shares the fingerprint from now on, unless both have one identity, or the
 * caller knows that the earlier is gone. Returns 1 if that is news, 0, or -ENOMEM. */
int shape_holders_add(struct shape_holders *holders, uint64_t fingerprint, struct shape_holder holder,
                      bool earlier_is_gone);

bool shape_is_shared(const struct shape_holders *holders, uint64_t fingerprint);
void shape_holders_free(struct shape_holders *holders);

/* Appends the name of `match`, which has one, with a "?" if the hints give several or if it came from a
 * fingerprint that `is_shared`. Returns 0 or -ENOMEM. */
int hint_put_name(struct bytes *out, struct hint_match match, bool is_shared);

/* An address line, or code, that starts at some address. */
struct address_user {
    uint64_t size;
    const char *name;
};

struct address_users VEC(struct address_user);

/* An address line is for one occupant of its address. For a reader that does not know when the lines came,
 * this says which of `lines` is for the occupant with the number `which`. Both lists are in order of time. */
struct hint_match hint_for_occupant(const struct address_users *lines, const struct address_users *occupants,
                                    size_t which);
