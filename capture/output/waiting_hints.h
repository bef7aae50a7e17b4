/* The address hints that wait for their code. */
#pragma once

#include "capture/output/reports.h"
#include "hints.h"
#include "namemap.h"
#include "registered_code.h"

/* A stretch with hints that may apply now. */
struct hint_check {
    struct range range;
    uint64_t since; /* when it was first tried, or 0 */
};

/* Set the first three members, and zero the others. */
struct waiting_hints {
    struct records *records;
    struct code_reports *reports;
    struct symbol_sink fetch; /* as in struct output_setup */
    bool may_fetch;           /* not when memory goes: the watcher is then at work, and cannot read for us */
    unsigned misses;          /* hints about unreadable memory */
    struct namemap addresses; /* that have named nothing yet */
    struct namemap orphans;   /* about code that is gone */
    struct hint_checks VEC(struct hint_check) checks;
};

/* Keeps a hint until it can be applied. `hosts_own` says that its file is for this process. Returns 0 or
 * -ENOMEM. */
int waiting_hints_take(struct waiting_hints *hints, const struct hint *hint, bool hosts_own);

/* Has the next waiting_hints_apply try those in `range`, where there is new code. */
void waiting_hints_check(struct waiting_hints *hints, struct range range);

/* Applies those whose code is there. Returns when to call again at the latest, or NEVER. */
uint64_t waiting_hints_apply(struct waiting_hints *hints, uint64_t now, bool final);

void waiting_hints_free(struct waiting_hints *hints);
