/* An address hint names one occupant of its range: the one that is there when the hint is read, or else the
 * next to come, or else the one that has just gone. */
#include "capture/output/waiting_hints.h"

enum {
    COMPARED_BYTES = 256,
    MISS_LIMIT = 256, /* hints about unreadable memory, between two scans: each costs a system call */
};

/* How long a hint waits for the watcher to see its bytes, and for new code to come where its own is gone. */
#define WATCHER_TIMEOUT (200 * MILLISECOND)
#define SUCCESSOR_TIMEOUT (500 * MILLISECOND)
#define RETRY_INTERVAL (OUTPUT_TIMEOUT / 2)

void waiting_hints_check(struct waiting_hints *hints, struct range range)
{
    if (rangemap_overlap(&hints->addresses.ranges, range))
        vec_push(&hints->checks, ((struct hint_check){range, 0}));
}

/* Whether the host has other bytes than the tracker's. Then the hint is about code that we have yet to see.
 */
static bool is_outdated(struct waiting_hints *hints, struct range range)
{
    uint8_t host[COMPARED_BYTES], known[COMPARED_BYTES];
    size_t size = target_read(hints->records->target, range.start, host, MIN(range_size(range), sizeof host));
    hints->misses += !size;
    tracker_read(hints->records->tracker, (struct range){range.start, range.start + size}, known);
    return memcmp(host, known, size) != 0;
}

static bool has_bytes(const struct waiting_hints *hints, struct range range)
{
    static const uint8_t zeros[16];
    uint8_t first[sizeof zeros] = {0};
    tracker_read(hints->records->tracker,
                 (struct range){range.start, MIN(range.end, range.start + sizeof first)}, first);
    return memcmp(first, zeros, sizeof first) != 0 ||
           rangemap_overlap(&hints->records->table.pieces, range) ||
           tracker_has_code(hints->records->tracker, range);
}

/* Whether to try the hint although no code is known there: the watcher seldom looks at a heap that is
 * mostly data, and the host has said that these bytes are code. */
static bool is_unseen(struct waiting_hints *hints, struct range range)
{
    const struct surroundings *around = &hints->records->around;
    return hints->misses < MISS_LIMIT &&
           !(around->is_native && around->is_native(around->context, range.start)) &&
           is_outdated(hints, range);
}

int waiting_hints_take(struct waiting_hints *hints, const struct hint *hint, bool hosts_own)
{
    struct range range = hint->range;
    int error = namemap_assign(&hints->addresses, range, text_of(hint->name));
    if (!error && (rangemap_overlap(&hints->records->dump.coverage, range) || has_bytes(hints, range) ||
                   (hosts_own && is_unseen(hints, range))))
        error = vec_push(&hints->checks, ((struct hint_check){range, 0}));
    return error;
}

/* Returns whether to try the hint again soon, even if no new code comes. `waited` is NEVER at the end. */
static bool try_hint(struct waiting_hints *hints, struct range range, const char *name, uint64_t waited)
{
    if (is_outdated(hints, range)) {
        /* Copies that the hooks took earlier must reach the tracker first. */
        if (waited < WATCHER_TIMEOUT || !hints->may_fetch)
            return true;
        hints->fetch.take(hints->fetch.context, &(struct reported_symbol){.range = range});
    }
    if (has_bytes(hints, range))
        reports_take_hint(hints->reports, range, name, NAMED_BY_ADDRESS_HINT);
    else if (!rangemap_overlap(&hints->records->dump.coverage, range))
        return false;
    else if (waited < SUCCESSOR_TIMEOUT)
        return true;
    else
        namemap_assign(&hints->orphans, range, text_of(name));
    namemap_erase(&hints->addresses, range);
    return false;
}

uint64_t waiting_hints_apply(struct waiting_hints *hints, uint64_t now, bool final)
{
    struct hint_checks checks = hints->checks;
    hints->checks = (struct hint_checks){0};
    hints->misses = 0;
    vec_each (check, &checks) {
        check->since = check->since ?: now;
        uint64_t waited = final ? NEVER : now - MIN(check->since, now);
        bool again = false;
        struct range rest = check->range, range;
        for (const char *name; (name = namemap_within(&hints->addresses, rest, &range));
             rest.start = range.end)
            again |= try_hint(hints, range, name, waited);
        if (again)
            vec_push(&hints->checks, *check);
    }
    vec_free(&checks);
    return hints->checks.count ? now + RETRY_INTERVAL : NEVER;
}

void waiting_hints_free(struct waiting_hints *hints)
{
    vec_free(&hints->checks);
    namemap_free(&hints->addresses);
    namemap_free(&hints->orphans);
}
