/* The tracker's state, which its files share: tracker.c takes snapshots, patch.c judges changes to known
 * code, births.c reports new code, and growth.c follows functions that are compiled block by block. */
#pragma once

#include "scanner/split/split.h"
#include "shadow.h"

/* The value of an entry in `live` or `births` is a stamp above these flags. */
enum entry_trait {
    IS_STATED = 1 << 0,
    IS_LUMP = 1 << 1, /* many pieces of code, with data between them */
    IS_INTERPRETER = 1 << 2,
    IS_GROWING = 1 << 3, /* it branches to stubs elsewhere, which stand for blocks to come */
    IS_OPEN = 1 << 4,    /* its last instruction leads on, to nothing yet */
    IS_CLOSED = 1 << 5,  /* it calls nothing and leaves only by returning, so it has no site to patch */
    IS_REBORN = 1 << 6,  /* of a birth: it replaces live code */
    HAS_HEADER = 1 << 7,
    IS_TRACE = 1 << 8, /* for births_emit only: no entry keeps it */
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

struct tracker {
    struct tracker_sink sink;
    struct shadow shadow;
    struct rangemap live;   /* the parts of reported and stated functions */
    struct rangemap births; /* changed bytes that are not reported yet */
    struct rangemap waits;  /* those births that looked half-written, to when patience ends */
    struct rangemap linked; /* where growing functions have just been seen to branch, to from where */

    /* The last page that had no code, in case a function starts in its last bytes. */
    struct {
        uint64_t end, stamp;
        uint8_t tail[256];
    } passed;
    uint64_t continued; /* the end of the last page that was kept only for the code before it */

    /* Room to work in. */
    struct bytes window;
    struct sweep sweep;
    struct spans spans;
};

/* What a change did to a function. */
enum verdict {
    VERDICT_PATCH,
    VERDICT_REWRITE,
    VERDICT_EXTENSION, /* its last instructions gave way to more */
};

/* Judges the bytes of `snapshot` in `changed` against the shadow, where they differ inside `function`.
 * For an extension, moves `changed->start` back to where its first instruction starts. */
enum verdict patch_judge(struct tracker *tracker, const struct range_entry *function, struct code snapshot,
                         struct range *changed);

/* Reports the births that overlap `within`. With `now` at NEVER none waits. */
void births_report(struct tracker *tracker, struct range within, uint64_t now);

/* When the bytes in `range` were born, or NEVER if no birth overlaps it. */
uint64_t births_stamp(const struct tracker *tracker, struct range range);

/* Reports `range` of the swept code, as a function or as more of the one at `part_of`. */
void births_emit(struct tracker *tracker, struct range range, uint64_t part_of, unsigned traits);

/* Whether the swept code is made of blocks of growing functions. */
enum growth {
    GROWTH_NONE,
    GROWTH_READY,
    GROWTH_UNCLAIMED, /* the branch that leads to it may come in the next look */
};
enum growth growth_judge(const struct tracker *tracker);

/* Reports the swept code, block by block, as parts of the functions that lead to it. */
void growth_report(struct tracker *tracker);

/* Notes that the growing function with code at `source` leads to `target`. */
void growth_link(struct tracker *tracker, uint64_t source, uint64_t target);
