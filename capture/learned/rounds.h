/* Which memory to search for records next. Runtimes put new records near the last ones, or in new memory. So
 * a round reads those places, and of the rest only an eighth. */
#pragma once

#include "capture/learned/finder.h"

/* Starts zeroed. */
struct search_rounds {
    uint64_t cursor, number; /* of the round that is under way */
    uint64_t last;           /* the round by whose end all memory has been searched */
    struct hashmap chunks;   /* by address */
    struct ranges resident;
};

/* There may be new records anywhere. */
void rounds_restart(struct search_rounds *rounds, const struct record_finder *finder);

/* A new record was at `address`. */
void rounds_note_record(struct search_rounds *rounds, uint64_t address);

/* Has `finder` go on to the round's end, or for `budget` bytes. Returns whether all memory has been searched
 * since rounds_restart. */
bool rounds_pass(struct search_rounds *rounds, struct record_finder *finder, uint64_t budget);

/* The same, but leaves nothing for later rounds. */
bool rounds_finish(struct search_rounds *rounds, struct record_finder *finder, uint64_t budget);

void rounds_free(struct search_rounds *rounds);
