/* Dates new code, and turns it into live functions. */
#include "ledger.h"

#include "hash.h"

int ledger_add_fresh(struct ledger *ledger, struct range range, uint64_t stamp, unsigned traits)
{
    while (range.start < range.end) {
        const struct range_entry *next = rangemap_overlap(&ledger->fresh, range);
        struct range known = next ? next->range : (struct range){range.end, range.end};
        if (range.start < known.start &&
            rangemap_insert(&ledger->fresh,
                            entry_of((struct range){range.start, known.start}, stamp, traits)))
            return -ENOMEM;
        range.start = known.end;
    }
    return 0;
}

uint64_t ledger_stamp(const struct ledger *ledger, struct range range)
{
    /* Code runs only when all of it is there. Over a live function, that spares the old one's last samples.
     */
    uint64_t earliest = NEVER, latest_overwrite = 0;
    rangemap_each (fresh, &ledger->fresh, range) {
        earliest = MIN(earliest, entry_stamp(fresh));
        if (fresh->number & IS_OVERWRITE)
            latest_overwrite = MAX(latest_overwrite, entry_stamp(fresh));
    }
    return MAX(earliest, latest_overwrite);
}

/* The words before `offset`, which say whose code it is. One that points close by moves with the code. */
static uint64_t tag_of(struct code swept, size_t offset)
{
    enum { WORDS = 2, CLOSE_BY = 64 << 10 };
    uint64_t words[WORDS] = {0}, address = swept.address + offset;
    size_t size = MIN(offset, sizeof words);
    memcpy((uint8_t *)words + sizeof words - size, swept.bytes + offset - size, size);
    for (size_t i = 0; i < WORDS; i++)
        if (words[i] - address + CLOSE_BY < 2 * CLOSE_BY)
            words[i] -= address;
    return hash_bytes(words, sizeof words);
}

void ledger_report(struct ledger *ledger, struct code swept, struct range range, uint64_t part_of,
                   unsigned traits)
{
    uint64_t stamp =
        ledger_stamp(ledger, (struct range){range.start - MIN(range.start, FRESH_GAP), range.end});
    if (rangemap_overlap(&ledger->fresh, range))
        stamp = ledger_stamp(ledger, range);
    if (stamp == NEVER || rangemap_assign(&ledger->live, entry_of(range, stamp, traits & ~IS_PINNED)))
        return;
    struct code code = {range.start, swept.bytes + (range.start - swept.address), range_size(range)};
    uint64_t tag = traits & HAS_HEADER && !part_of ? tag_of(swept, range.start - swept.address) : 0;
    /* A growing function's first blocks are too short to tell it from others. Code with no header is never
     * moved, since a collector needs one, and may differ from its like only in data. */
    if (traits & (IS_GROWING | IS_PINNED) && !part_of)
        tag = range.start;
    ledger->sink.found(ledger->sink.context, &(struct found){{&code, 1}, stamp, part_of, tag});
}

uint64_t ledger_next_live(const struct ledger *ledger, uint64_t address)
{
    const struct range_entry *next = rangemap_from(&ledger->live, address);
    return next ? MAX(next->range.start, address) : UINT64_MAX;
}

bool ledger_has_code(const struct ledger *ledger, struct range range)
{
    return rangemap_overlap(&ledger->live, range) || rangemap_overlap(&ledger->fresh, range);
}

void ledger_free(struct ledger *ledger)
{
    rangemap_free(&ledger->live);
    rangemap_free(&ledger->fresh);
    rangemap_free(&ledger->waits);
}
