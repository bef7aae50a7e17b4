/* Diffs snapshots against the shadow, and sorts what changed into data, patches and new code. */
#include "cutter.h"
#include "patch.h"

enum {
    RUN_GAP = 16,          /* equal bytes that do not end a run of changed ones */
    REWRITE_REACH = 4096,  /* how far from a rewrite a function is taken to be gone */
    UNPROBED_CHANGE = 128, /* one this long beside code passes for new code: the sweep searches it anyway */
    FIXUP_LIMIT = 32,      /* the longest change that completes waiting code, rather than replaces it */
};

struct tracker {
    struct shadow shadow;
    struct ledger ledger;
    struct growth growth;
    struct cutter cutter;
    struct reader reader;

    /* The last page that had no code, in case a function starts in its last bytes. */
    struct {
        uint64_t end, stamp;
        uint8_t tail[256];
    } passed;
    uint64_t continued; /* the end of the last page that was kept only for the code before it */
};

struct tracker *tracker_open(struct decoder *decoder, struct tracker_sink sink)
{
    struct tracker *tracker = mem_zalloc(sizeof *tracker);
    if (tracker) {
        tracker->ledger.sink = tracker->shadow.sink = sink;
        tracker->reader = (struct reader){decoder, decoder_evidence(decoder)};
        tracker->growth = (struct growth){.ledger = &tracker->ledger, .sweep = &tracker->cutter.sweep};
        tracker->cutter = (struct cutter){&tracker->ledger, &tracker->shadow, &tracker->growth,
                                          .sweep.reader = tracker->reader};
    }
    return tracker;
}

void tracker_close(struct tracker *tracker)
{
    if (!tracker)
        return;
    shadow_free(&tracker->shadow);
    ledger_free(&tracker->ledger);
    rangemap_free(&tracker->growth.linked);
    cutter_free(&tracker->cutter);
    mem_free(tracker);
}

/* The first offset from `offset` on at which the two differ, or `size`. */
static size_t first_difference(const uint8_t *a, const uint8_t *b, size_t offset, size_t size)
{
    while (offset + 32 <= size && !memcmp(a + offset, b + offset, 32))
        offset += 32;
    while (offset < size && a[offset] == b[offset])
        offset++;
    return offset;
}

/* The end of the run of changes that starts at `offset`. */
static size_t end_of_run(const uint8_t *a, const uint8_t *b, size_t offset, size_t size)
{
    size_t end = offset + 1;
    while (end + RUN_GAP <= size && memcmp(a + end, b + end, RUN_GAP) != 0)
        end += RUN_GAP;
    if (end + RUN_GAP > size)
        end = size;
    while (a[end - 1] == b[end - 1])
        end--;
    return end;
}

/* A new function may share any of the old one's bytes, so the new code starts where that did. */
static int replace_function(struct tracker *tracker, struct range_entry function, struct range changed,
                            uint64_t stamp)
{
    uint64_t reach = function.number & IS_MERGED ? 0 : REWRITE_REACH;
    struct range gone = {changed.start - MIN(changed.start, reach), changed.end + reach};
    gone = range_clip(gone, function.range);
    if (gone.start == function.range.start)
        changed.start = gone.start;
    int error = rangemap_erase(&tracker->ledger.live, gone);
    return error ? error : ledger_add_fresh(&tracker->ledger, changed, stamp, IS_OVERWRITE);
}

/* `changed` starts in `function`. */
static int change_function(struct tracker *tracker, struct range_entry function, struct code snapshot,
                           struct range changed, uint64_t stamp)
{
    struct patch_context context = {tracker->reader, &tracker->shadow, &tracker->growth};
    enum verdict verdict = patch_judge(&context, &function, snapshot, &changed);
    changed.end = MIN(changed.end, function.range.end);
    if (verdict == VERDICT_PATCH)
        return CHANGE_PATCH;
    if (verdict == VERDICT_REWRITE)
        return replace_function(tracker, function, changed, stamp) ? -ENOMEM : CHANGE_REPLACED_CODE;
    changed.end = function.range.end;
    if (rangemap_erase(&tracker->ledger.live, changed) ||
        ledger_add_fresh(&tracker->ledger, changed, stamp, 0))
        return -ENOMEM;
    growth_link(&tracker->growth, changed.start - 1, changed.start);
    return CHANGE_NEW_CODE;
}

static bool may_be_code(const struct tracker *tracker, struct code snapshot, struct range changed)
{
    struct reader reader = tracker->reader;
    size_t start = changed.start - snapshot.address, end = changed.end - snapshot.address;
    return !reader.evidence || end - start >= UNPROBED_CHANGE ||
           rangemap_overlap(&tracker->ledger.waits, (struct range){changed.start - 1, changed.end}) ||
           probe_at(reader, snapshot, align_down(start, reader.evidence->unit), EVIDENCE_ALONE) ||
           probe_search(reader, snapshot, start, end) < end;
}

/* Whether `snapshot` has other code where `page` has more than filler in `range`. */
static bool overwrites(const uint8_t *page, struct code snapshot, struct range range)
{
    struct code old = {range.start, page + range.start % TRACKER_PAGE, range_size(range)};
    const uint8_t *new = snapshot.bytes + (range.start - snapshot.address);
    for (size_t at = 0, end; (at = first_difference(old.bytes, new, at, old.size)) < old.size; at = end) {
        end = end_of_run(old.bytes, new, at, old.size);
        if (end - at > FIXUP_LIMIT && !probe_is_blank(old, at) && !probe_is_blank(old, (at + end) / 2))
            return true;
    }
    return false;
}

/* New code that waits is reported before other code takes its place. */
static void save_overwritten(struct tracker *tracker, struct code snapshot)
{
    struct range rest = code_range(snapshot);
    for (const struct range_entry *wait; (wait = rangemap_overlap(&tracker->ledger.waits, rest));) {
        const uint8_t *page = shadow_page(&tracker->shadow, snapshot.address);
        struct range part = range_clip(wait->range, rest);
        if (page && overwrites(page, snapshot, part))
            cutter_report(&tracker->cutter, part, NEVER);
        rest.start = part.end;
    }
}

/* Takes the first change in `rest`, up to the edge of a function, and moves `rest->start` past it. */
static int take_change(struct tracker *tracker, const uint8_t *old, struct code snapshot, struct range *rest,
                       uint64_t stamp, int most)
{
    const struct range_entry *function = rangemap_overlap(&tracker->ledger.live, *rest);
    struct range changed = *rest;
    if (function && function->range.start <= changed.start) {
        rest->start = MIN(changed.end, function->range.end);
        return change_function(tracker, *function, snapshot, changed, stamp);
    }
    rest->start = changed.end = function ? function->range.start : changed.end;
    while (old[(changed.end - 1) % TRACKER_PAGE] == snapshot.bytes[changed.end - 1 - snapshot.address])
        changed.end--;
    if (ledger_add_fresh(&tracker->ledger, changed, stamp, 0))
        return -ENOMEM;
    return most >= CHANGE_NEW_CODE || may_be_code(tracker, snapshot, changed) ? CHANGE_NEW_CODE : CHANGE_DATA;
}

/* `snapshot` lies in one page, whose shadow is `page`. */
static int diff_page(struct tracker *tracker, const uint8_t *page, struct code snapshot, uint64_t stamp,
                     int most)
{
    const uint8_t *old = page + snapshot.address % TRACKER_PAGE;
    size_t end = 0;
    for (size_t at = 0; (at = first_difference(old, snapshot.bytes, at, snapshot.size)) < snapshot.size;) {
        if (at >= end)
            end = end_of_run(old, snapshot.bytes, at, snapshot.size);
        struct range rest = {snapshot.address + at, snapshot.address + end};
        int change = take_change(tracker, page, snapshot, &rest, stamp, most);
        if (change < 0)
            return change;
        most = MAX(most, change);
        at = rest.start - snapshot.address;
    }
    return most;
}

static int keep_page(struct tracker *tracker, struct code snapshot, uint64_t stamp, int least)
{
    save_overwritten(tracker, snapshot);
    uint8_t *page = shadow_keep(&tracker->shadow, snapshot.address);
    if (!page)
        return -ENOMEM;
    int change = diff_page(tracker, page, snapshot, stamp, least);
    if (change >= 0)
        memcpy(page + snapshot.address % TRACKER_PAGE, snapshot.bytes, snapshot.size);
    return change;
}

/* Whether code may run from the page before into `page`, with too little of it there to tell. */
static bool continues_code(struct tracker *tracker, struct code page)
{
    enum { EDGE = 16 };
    bool after_own_code = tracker->continued != page.address;
    if (!after_own_code || page.address < EDGE ||
        !ledger_has_code(&tracker->ledger, (struct range){page.address - EDGE, page.address}))
        return false;
    tracker->continued = page.address + page.size;
    return true;
}

/* A whole page of which there is no shadow gets one only if it seems to have code. */
static int feed_new_page(struct tracker *tracker, struct code page, uint64_t stamp)
{
    size_t tail = sizeof tracker->passed.tail;
    if (probe_run(page, 0, page.size) == page.size && !page.bytes[0])
        return CHANGE_NONE;
    if (tracker->reader.evidence && !probe_page(tracker->reader, page)) {
        if (continues_code(tracker, page))
            return keep_page(tracker, page, stamp, CHANGE_DATA);
        tracker->passed.end = page.address + page.size;
        tracker->passed.stamp = stamp;
        memcpy(tracker->passed.tail, page.bytes + page.size - tail, tail);
        return CHANGE_DATA;
    }
    return keep_page(tracker, page, stamp, CHANGE_NEW_CODE);
}

/* A function's first few bytes are too few to tell, in a page that has no others. */
static void adopt_passed(struct tracker *tracker, struct code page)
{
    struct code tail = {page.address - sizeof tracker->passed.tail, tracker->passed.tail,
                        sizeof tracker->passed.tail};
    if (page.address && tracker->passed.end == page.address && !probe_is_blank(tail, tail.size - 8))
        keep_page(tracker, tail, tracker->passed.stamp, CHANGE_NEW_CODE);
}

int tracker_feed(struct tracker *tracker, struct code snapshot, uint64_t stamp)
{
    if (snapshot.address + snapshot.size > UINT64_MAX / 2 || snapshot.address > UINT64_MAX / 2)
        return CHANGE_NONE; /* the kernel's half: sums of addresses and distances never wrap below it */
    bool whole_pages = (snapshot.address | snapshot.size) % TRACKER_PAGE == 0;
    int most = CHANGE_NONE;
    for (size_t at = 0; at < snapshot.size;) {
        uint64_t address = snapshot.address + at;
        struct code part = {address, snapshot.bytes + at,
                            MIN(snapshot.size - at, TRACKER_PAGE - address % TRACKER_PAGE)};
        bool is_new = whole_pages && !shadow_page(&tracker->shadow, address);
        int change =
            is_new ? feed_new_page(tracker, part, stamp) : keep_page(tracker, part, stamp, CHANGE_NONE);
        if (change < 0)
            return change;
        if (change >= CHANGE_NEW_CODE)
            adopt_passed(tracker, part);
        most = MAX(most, change);
        at += part.size;
    }
    return most;
}

/* Also ends the waits whose code has all been given a symbol, or forgotten. */
static uint64_t next_deadline(struct tracker *tracker)
{
    uint64_t next = NEVER, from = 0;
    for (const struct range_entry *wait; (wait = rangemap_from(&tracker->ledger.waits, from));) {
        from = wait->range.end;
        if (rangemap_overlap(&tracker->ledger.fresh, wait->range))
            next = MIN(next, wait->number);
        else
            rangemap_remove(&tracker->ledger.waits, wait->range.start);
    }
    return next;
}

uint64_t tracker_settle(struct tracker *tracker, uint64_t now, bool final)
{
    enum { KEPT_ROOM = 32 << 10, KEPT_LINKS = 4096 };
    cutter_report(&tracker->cutter, ALL_ADDRESSES, final ? NEVER : now);
    if (tracker->growth.linked.count > KEPT_LINKS)
        rangemap_free(&tracker->growth.linked);
    tracker->passed.end = tracker->continued = 0;
    if (tracker->cutter.window.capacity > KEPT_ROOM)
        cutter_free(&tracker->cutter);
    return next_deadline(tracker);
}

uint64_t tracker_note_symbol(struct tracker *tracker, struct range range)
{
    uint64_t stamp = ledger_stamp(&tracker->ledger, range);
    if (stamp == NEVER) {
        const struct range_entry *known = rangemap_overlap(&tracker->ledger.live, range);
        stamp = known ? entry_stamp(known) : 0;
    }
    rangemap_erase(&tracker->ledger.fresh, range);
    rangemap_erase(&tracker->ledger.waits, range);
    rangemap_assign(&tracker->ledger.live, entry_of(range, stamp, IS_SYMBOL));
    return stamp;
}

int tracker_add_fixed(struct tracker *tracker, struct range range)
{
    return rangemap_assign(&tracker->shadow.fixed, (struct range_entry){.range = range});
}

void tracker_forget(struct tracker *tracker, struct range range)
{
    cutter_report(&tracker->cutter, range, NEVER);
    rangemap_erase(&tracker->ledger.live, range);
    rangemap_erase(&tracker->growth.linked, range);
    shadow_drop(&tracker->shadow, range);
    tracker->passed.end = 0;
}

void tracker_read(const struct tracker *tracker, struct range range, uint8_t *out)
{
    shadow_read(&tracker->shadow, range, out);
}

bool tracker_has_code(const struct tracker *tracker, struct range range)
{
    return ledger_has_code(&tracker->ledger, range);
}
