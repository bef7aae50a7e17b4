/* An address hint names one occupant of its range: the one that is there when the hint is read, or else the
 * next to come, or else the one that has just gone. */
#include "state.h"

#include "preload/os/peek.h"

enum { COMPARED_BYTES = 256 };

/* How long the watcher may take to see bytes that the host has written: it polls cold pages seldom. */
#define WATCHER_PATIENCE (500 * MILLISECOND)
#define RETRY_INTERVAL (OUTPUT_PATIENCE / 2)

void hint_files_check(struct hint_files *hints, struct range range)
{
    if (rangemap_overlap(&hints->addresses.ranges, range))
        vec_push(&hints->checks, ((struct hint_check){range, 0}));
}

/* Whether the host has other bytes than the tracker's. Then the hint is about code that we have yet to see.
 */
static bool is_outdated(const struct output_state *output, struct range range)
{
    uint8_t host[COMPARED_BYTES], known[COMPARED_BYTES];
    size_t size = peek(range.start, host, MIN(range_size(range), sizeof host));
    tracker_read(output->tracker, (struct range){range.start, range.start + size}, known);
    return memcmp(host, known, size) != 0;
}

static bool has_bytes(const struct output_state *output, struct range range)
{
    static const uint8_t zeros[16];
    uint8_t first[sizeof zeros] = {0};
    tracker_read(output->tracker, (struct range){range.start, MIN(range.end, range.start + sizeof first)},
                 first);
    return memcmp(first, zeros, sizeof first) != 0 || rangemap_overlap(&output->table.pieces, range) ||
           tracker_has_code(output->tracker, range);
}

int hint_files_take_address(struct output_state *output, const struct hint *hint)
{
    struct hint_files *hints = &output->hints;
    int error = namemap_assign(&hints->addresses, hint->range, text_of(hint->name));
    if (!error && (rangemap_overlap(&output->dump.coverage, hint->range) || has_bytes(output, hint->range)))
        error = vec_push(&hints->checks, ((struct hint_check){hint->range, 0}));
    return error;
}

/* Returns whether to try the hint again soon, even if no new code comes. */
static bool try_hint(struct output_state *output, struct range range, const char *name, bool patient)
{
    struct hint_files *hints = &output->hints;
    if (has_bytes(output, range)) {
        if (patient && is_outdated(output, range))
            return true;
        claims_take_hint(output, range, name);
    } else if (!rangemap_overlap(&output->dump.coverage, range)) {
        return false;
    } else if (patient) {
        return true;
    } else {
        namemap_assign(&hints->orphans, range, text_of(name));
    }
    namemap_erase(&hints->addresses, range);
    return false;
}

uint64_t hint_files_apply(struct output_state *output, uint64_t now, bool final)
{
    struct hint_files *hints = &output->hints;
    size_t kept = 0;
    vec_each (check, &hints->checks) {
        check->since = check->since ?: now;
        bool patient = !final && now < check->since + WATCHER_PATIENCE, again = false;
        struct range rest = check->range, range;
        for (const char *name; (name = namemap_within(&hints->addresses, rest, &range));
             rest.start = range.end)
            again |= try_hint(output, range, name, patient);
        if (again)
            hints->checks.items[kept++] = *check;
    }
    hints->checks.count = kept;
    if (!kept)
        vec_free(&hints->checks);
    return kept ? now + RETRY_INTERVAL : NEVER;
}
