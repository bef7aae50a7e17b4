/* The timeline of one process's generated code: what its jitdump says was where, from when on. It takes the
 * dump in pieces, so it serves a growing file, and keeps offsets into it but none of its bytes. */
#pragma once

#include "hashmap.h"
#include "jitdump.h"
#include "rangemap.h"

#define NO_LOAD UINT32_MAX

struct code_load {
    struct range range; /* where it was made */
    uint64_t stamp;
    uint64_t record, name, code; /* offsets in the dump */
    uint64_t debug, unwind;      /* the offsets of its JITDUMP_DEBUG and JITDUMP_UNWIND records, or 0 */
    uint64_t mapped_tables;      /* bytes of unwind tables that perf maps behind the code */
    uint32_t entry;              /* the load with its function's first part; NO_LOAD for a JITDUMP_ADDITION */
    uint32_t parts;              /* in an entry: the loads from it on that the fingerprint covers */
    bool has_frame_pointer;      /* its unwind record has no rules, which says that */
};

/* From `stamp` on, a load is at `range`. There is one for each load and each move of a known load. */
struct code_placement {
    uint64_t stamp;
    struct range range;
    uint64_t record; /* its load's, unless it is a move */
    uint32_t load;
};

struct waiting_placement {
    uint64_t stamp;
    uint32_t placement;
};

/* A zeroed one is empty. Set the first two members if you want them, and the next two to start behind the
 * header. */
struct code_timeline {
    /* Sees each record once it is in the timeline, with the bytes that it points to. Returns 0 or an error.
     */
    int (*observe)(void *context, const struct jitdump_record *record);
    void *context;

    struct jitdump_header header;
    uint64_t offset;                               /* of the first byte that it has not taken */
    struct code_loads VEC(struct code_load) loads; /* in the dump's order */
    struct code_placements VEC(struct code_placement) placements; /* the same */
    struct rangemap present; /* to the number of a placement, as far as it has advanced */

    struct code_load next; /* what earlier records said of the next load */
    struct hashmap by_index;
    struct waiting_placements VEC(struct waiting_placement) waiting; /* the latest first, once sorted */
    bool is_sorted;
};

/* Takes the whole records in `bytes`, which are the dump's from `timeline->offset` on, and moves that offset.
 * It stops before a JITDUMP_CLOSE at their end, which a writer may yet replace. Returns 0, -ENOMEM, an error
 * of `observe`, or -EBADMSG or -ENOTSUP at what it cannot read; all before that stays usable. */
int timeline_feed(struct code_timeline *timeline, const uint8_t *bytes, size_t size);

/* Makes `present` what it was at `stamp`, which should not fall. As in perf, the later stamp holds, and at
 * one stamp the later record; that is so even if records come late. Returns 0 or -ENOMEM. */
int timeline_advance(struct code_timeline *timeline, uint64_t stamp);

/* The first stamp that it has yet to advance to, or NEVER. */
uint64_t timeline_next_stamp(struct code_timeline *timeline);

/* What is at `address`, or NULL. Valid until the next feed. */
const struct code_placement *timeline_at(const struct code_timeline *timeline, uint64_t address);

void timeline_free(struct code_timeline *timeline);

static inline bool placement_is_move(const struct code_timeline *timeline,
                                     const struct code_placement *placement)
{
    return placement->record != timeline->loads.items[placement->load].record;
}
