/* Address hints after the run, when it is no longer known which code was there as each line came. */
#pragma once

#include "cli/symbols/generated.h"
#include "cli/symbols/given_hints.h"
#include "cli/symbols/space.h"

/* Set the first two members, and zero the others. */
struct address_hints {
    struct given_hints *files;
    const struct generated *generated;
    struct routine_placements by_address; /* once needed */
    struct intern copies;                 /* those whose line has been chosen */
    struct chosen_hints VEC(struct hint_match) chosen;
};

/* The hint for `address` in `pid`. `copy` is the generated code there, or NULL. */
struct hint_match address_hints_find(struct address_hints *hints, uint32_t pid, uint64_t address,
                                     const struct occupant *copy);
void address_hints_free(struct address_hints *hints);
