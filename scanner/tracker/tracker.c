/* Diffs snapshots against the shadow, and reports each run of new bytes as a function. */
#include "shadow.h"

enum {
    JOIN_GAP = 24,    /* unchanged bytes that may lie inside one birth */
    PATCH_LIMIT = 16, /* the longest change to a function that leaves it the same function */
};

struct tracker {
    struct tracker_sink sink;
    struct shadow shadow;
    struct rangemap births, live; /* both to stamps */
    struct bytes scratch;
};

struct tracker *tracker_open(struct decoder *decoder, struct tracker_sink sink)
{
    (void)decoder;
    struct tracker *tracker = mem_zalloc(sizeof *tracker);
    if (tracker)
        tracker->sink = sink;
    return tracker;
}

void tracker_close(struct tracker *tracker)
{
    if (!tracker)
        return;
    shadow_free(&tracker->shadow);
    rangemap_free(&tracker->births);
    rangemap_free(&tracker->live);
    vec_free(&tracker->scratch);
    mem_free(tracker);
}

static int note_change(struct tracker *tracker, struct range range, uint64_t stamp)
{
    bool over_code = rangemap_overlap(&tracker->live, range);
    if (over_code && range_size(range) <= PATCH_LIMIT)
        return CHANGE_PATCH;
    struct range near = {range.start - MIN(range.start, JOIN_GAP), range.end + JOIN_GAP};
    rangemap_each (birth, &tracker->births, near) {
        range = (struct range){MIN(range.start, birth->range.start), MAX(range.end, birth->range.end)};
        stamp = MIN(stamp, birth->number);
    }
    int error = rangemap_assign(&tracker->births, (struct range_entry){range, .number = stamp});
    return error ? error : over_code ? CHANGE_REBIRTH : CHANGE_BIRTH;
}

static int feed_page(struct tracker *tracker, struct code now, uint64_t stamp)
{
    static const uint8_t zeros[TRACKER_PAGE];
    uint8_t *old = shadow_page(&tracker->shadow, now.address);
    if (!memcmp((old ? old : zeros) + now.address % TRACKER_PAGE, now.bytes, now.size))
        return CHANGE_NONE;
    if (!(old = shadow_keep(&tracker->shadow, now.address)))
        return -ENOMEM;
    old += now.address % TRACKER_PAGE;
    int most = CHANGE_NONE;
    for (size_t start = 0; start < now.size; start++) {
        if (old[start] == now.bytes[start])
            continue;
        size_t end = start + 1;
        for (size_t at = end; at < now.size && at < end + JOIN_GAP; at++)
            if (old[at] != now.bytes[at])
                end = at + 1;
        int change = note_change(tracker, (struct range){now.address + start, now.address + end}, stamp);
        if (change < 0)
            return change;
        most = MAX(most, change);
        start = end;
    }
    memcpy(old, now.bytes, now.size);
    return most;
}

int tracker_feed(struct tracker *tracker, struct code snapshot, uint64_t stamp)
{
    int most = CHANGE_NONE;
    for (size_t at = 0, size; at < snapshot.size; at += size) {
        uint64_t address = snapshot.address + at;
        size = MIN(snapshot.size - at, TRACKER_PAGE - address % TRACKER_PAGE);
        int change = feed_page(tracker, (struct code){address, snapshot.bytes + at, size}, stamp);
        if (change < 0)
            return change;
        most = MAX(most, change);
    }
    return most;
}

static void report_births(struct tracker *tracker, struct range within)
{
    for (const struct range_entry *entry; (entry = rangemap_overlap(&tracker->births, within));) {
        struct range_entry birth = *entry;
        rangemap_remove(&tracker->births, birth.range.start);
        if (vec_reserve(&tracker->scratch, range_size(birth.range)) || rangemap_assign(&tracker->live, birth))
            continue;
        shadow_read(&tracker->shadow, birth.range, tracker->scratch.items);
        struct code code = {birth.range.start, tracker->scratch.items, range_size(birth.range)};
        tracker->sink.found(tracker->sink.context, &(struct found){{&code, 1}, birth.number, 0});
    }
}

uint64_t tracker_settle(struct tracker *tracker, uint64_t now, bool final)
{
    (void)now, (void) final;
    report_births(tracker, ALL_ADDRESSES);
    return NEVER;
}

uint64_t tracker_state(struct tracker *tracker, struct range range)
{
    const struct range_entry *known = rangemap_overlap(&tracker->births, range);
    if (!known)
        known = rangemap_overlap(&tracker->live, range);
    uint64_t stamp = known ? known->number : 0;
    rangemap_erase(&tracker->births, range);
    rangemap_assign(&tracker->live, (struct range_entry){range, .number = stamp});
    return stamp;
}

void tracker_forget(struct tracker *tracker, struct range range)
{
    report_births(tracker, range);
    rangemap_erase(&tracker->live, range);
    shadow_drop(&tracker->shadow, range);
}

void tracker_read(const struct tracker *tracker, struct range range, uint8_t *out)
{
    shadow_read(&tracker->shadow, range, out);
}

bool tracker_has_code(const struct tracker *tracker, struct range range)
{
    return rangemap_overlap(&tracker->live, range) || rangemap_overlap(&tracker->births, range);
}
