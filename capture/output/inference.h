/* Names the scanner's functions by the learned paths in the hint files. */
#pragma once

#include "capture/learned/rounds.h"
#include "capture/output/naming.h"

/* Set the first two members, and zero the others. */
struct inference {
    struct code_naming *naming;
    struct code_reports *reports;
    struct learned learned; /* that which fits this process, once `finder` has paths */
    struct record_finder finder;
    struct search_rounds rounds;
    struct hashmap used;            /* records that have had their vote */
    uint64_t found, next_check;     /* counts of the scanner's functions */
    uint64_t next_pass, paid_until; /* stamps; the second is for last chances */
    uint64_t version;               /* of the hints' learned lines */
    unsigned idle_passes;
    bool is_due, has_warned;
};

/* The scanner has found a function. */
void inference_note_code(struct inference *inference);

/* Searches for records if that is due. With `last_chance` they may be about to go, and it searches all
 * memory. Returns when to call again, or NEVER. */
uint64_t inference_step(struct inference *inference, uint64_t now, bool last_chance);

void inference_free(struct inference *inference);
