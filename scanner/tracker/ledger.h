/* What is known of each byte of code: whether it belongs to a live function or is new, and since when. */
#pragma once

#include "rangemap.h"
#include "tracker.h"

/* The value of an entry in `live` or `fresh` is a stamp above these flags. */
enum entry_trait {
    IS_SYMBOL = 1 << 0, /* a runtime or a hint gave its range */
    IS_MERGED = 1 << 1, /* many pieces of code, with data between them */
    IS_INTERPRETER = 1 << 2,
    IS_GROWING = 1 << 3,   /* it branches to stubs elsewhere, which stand for blocks to come */
    IS_OPEN = 1 << 4,      /* its last instruction leads on, to nothing yet */
    IS_CLOSED = 1 << 5,    /* it calls nothing and leaves only by returning, so it has no site to patch */
    IS_OVERWRITE = 1 << 6, /* of new code: it replaces live code */
    HAS_HEADER = 1 << 7,
    IS_PINNED = 1 << 8, /* for ledger_report only: no entry keeps it */
};
enum { ENTRY_BITS = 8 };

/* Stamps lose their last bits, towards the past. */
static inline struct range_entry entry_of(struct range range, uint64_t stamp, unsigned traits)
{
    return (struct range_entry){range, .number = align_down(stamp, 1 << ENTRY_BITS) | traits};
}

static inline uint64_t entry_stamp(const struct range_entry *entry)
{
    return align_down(entry->number, 1 << ENTRY_BITS);
}

/* A zeroed one with a sink is empty. */
struct ledger {
    struct tracker_sink sink;
    struct rangemap live;  /* the parts of functions that were found or given */
    struct rangemap fresh; /* new code: changed bytes that are not reported yet */
    struct rangemap waits; /* new code that seemed half-written, to when its wait times out */
};

/* Notes new code. Bytes that are new already keep their stamp. Returns 0 or -ENOMEM. */
int ledger_add_fresh(struct ledger *ledger, struct range range, uint64_t stamp, unsigned traits);

/* When the new code in `range` was written, or NEVER if there is none. */
uint64_t ledger_stamp(const struct ledger *ledger, struct range range);

/* Makes `range` of `swept` live and hands it to the sink, as a function or as more of the one at `part_of`.
 */
void ledger_report(struct ledger *ledger, struct code swept, struct range range, uint64_t part_of,
                   unsigned traits);

/* The first live address from `address` on, or UINT64_MAX. */
uint64_t ledger_next_live(const struct ledger *ledger, uint64_t address);

/* Whether live or new code overlaps `range`. */
bool ledger_has_code(const struct ledger *ledger, struct range range);

void ledger_free(struct ledger *ledger);

/* Unchanged bytes that may lie between two stretches of the same new code. */
enum { FRESH_GAP = 256 };
