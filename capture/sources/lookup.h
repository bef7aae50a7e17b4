/* Names from a runtime that tells nothing, but keeps records of its code: whatever the scanner finds is
 * looked up in them. So the cost follows new code, and an idle runtime has none. */
#pragma once

#include "os/target.h"
#include "rangemap.h"
#include "registered_code.h"

struct code_question {
    struct target *target;
    const struct rangemap *unnamed; /* each report takes its range out */
    struct symbol_sink sink;
};

/* Reports the functions that overlap `unnamed`, as far as the records have them just now. */
typedef void code_lookup(const struct code_question *question);

/* The first unnamed stretch at or after `address`; empty if there is none. */
static inline struct range unnamed_from(const struct code_question *question, uint64_t address)
{
    const struct range_entry *entry = rangemap_from(question->unnamed, address);
    return entry ? (struct range){MAX(entry->range.start, address), entry->range.end} : (struct range){0, 0};
}

/* The engine's side. Zeroed, but for `look_up`, which may be NULL. */
struct lookups {
    code_lookup *look_up;
    struct rangemap unnamed; /* to the scan that found it */
    uint64_t scans;
};

void lookups_add(struct lookups *lookups, struct range found);
void lookups_forget(struct lookups *lookups, struct range range);
void lookups_ask(struct lookups *lookups, struct target *target, struct symbol_sink sink);
/* Gives up on what has been asked for often enough. */
void lookups_end_scan(struct lookups *lookups);
void lookups_free(struct lookups *lookups);
