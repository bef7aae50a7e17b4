/* Snapshots of executable memory in, functions out. The tracker keeps a shadow copy of the pages
 * that hold code, diffs snapshots against it, tells new code from patches and data, and cuts the
 * new code into functions. */
#pragma once

#include "function.h"

/* The unit of snapshots and of the shadow, whatever the system's page size. */
enum { TRACKER_PAGE = 4096 };

/* A function that the tracker found, with the constants that it keeps right behind it. It replaces whatever
 * was at its addresses from `stamp` on. The tracker may report the same bytes again, cut better, with the
 * same stamp. */
struct found {
    struct body body; /* valid during the call */
    uint64_t stamp;
    /* 0 for a new function. Otherwise `body` is more of the function that has code at this address
     * (a cold part, a block added later, the rest of a table of stubs), and takes its name. */
    uint64_t part_of;
    /* A hash of the header before a new function, the address of one that never moves, or 0. A copy that a
     * collector moved has its original's. Live functions with one fingerprint and different tags were
     * compiled apart, and need names apart. */
    uint64_t tag;
};

struct tracker_sink {
    void *context;
    void (*found)(void *context, const struct found *found);
    /* Copies memory. Only tracker_add_fixed needs it. */
    size_t (*read)(void *context, uint64_t address, void *out, size_t size);
};

/* What a snapshot changed, least first. */
enum change {
    CHANGE_NONE,
    CHANGE_DATA,
    CHANGE_PATCH,
    CHANGE_NEW_CODE,
    CHANGE_REPLACED_CODE /* over live code */
};

struct tracker;

/* With a NULL `decoder`, each stretch of new code is one function. The sink may call tracker_read, and no
 * other. */
struct tracker *tracker_open(struct decoder *decoder, struct tracker_sink sink);
void tracker_close(struct tracker *tracker);

/* Takes a snapshot, usually of one page. What differs in it was written after `stamp`. Bytes never
 * seen count as zeros. Returns an enum change, or -ENOMEM. */
int tracker_feed(struct tracker *tracker, struct code snapshot, uint64_t stamp);

/* Ends a scan: what was fed since the last call was seen at one moment, `now`. Reports the new code
 * that is ready. What may be half-written waits, but for no longer than TRACKER_TIMEOUT, and
 * not at all if `final`. Returns when to call again even with nothing fed, or NEVER. */
uint64_t tracker_settle(struct tracker *tracker, uint64_t now, bool final);
#define TRACKER_TIMEOUT (60 * MILLISECOND)

/* A runtime or a hint says that `range`, which has been fed, is one function. The tracker reports no
 * function there until other code overwrites it, and cuts its neighbours at its edges. Returns when
 * its bytes were written, or 0 if that is not known. */
uint64_t tracker_note_symbol(struct tracker *tracker, struct range range);

/* Stands in for feeding `range`, whose bytes will not change: the tracker keeps no copy of them, and reads
 * them through the sink when it needs them. Returns 0 or -ENOMEM. */
int tracker_add_fixed(struct tracker *tracker, struct range range);

/* Reports the new code that waits in `range`, then drops all it knows there: the memory is gone. */
void tracker_forget(struct tracker *tracker, struct range range);

/* Copies the shadow of `range` to `out`, with zeros where there is none. */
void tracker_read(const struct tracker *tracker, struct range range, uint8_t *out);

/* Whether any function, or any new code that waits, overlaps `range`. */
bool tracker_has_code(const struct tracker *tracker, struct range range);
