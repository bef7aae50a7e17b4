/* Gathers neighbouring births into windows, has each cut into functions, and reports those that are whole. */
#include "hash.h"
#include "ledger.h"

enum {
    WINDOW_GAP = 256,          /* unchanged bytes between births that are cut together */
    WINDOW_LIMIT = 384 << 10,  /* a longer function comes in parts; oneDNN's have up to 275 KB */
    WINDOW_SLACK = 2048,       /* how far a function may go on in bytes that happen not to have changed */
    LONGEST_BRANCH = 64 << 10, /* into the part of a function that is not written yet */
    LONGEST_INSN = 16,
};

struct window {
    struct range fresh;
    bool is_full; /* more births follow at once */
};

uint64_t births_stamp(const struct tracker *tracker, struct range range)
{
    /* Code runs only when all of it is there. Over a live function, that spares the old one's last samples.
     */
    uint64_t earliest = NEVER, latest_rebirth = 0;
    rangemap_each (birth, &tracker->births, range) {
        earliest = MIN(earliest, entry_stamp(birth));
        if (birth->number & IS_REBORN)
            latest_rebirth = MAX(latest_rebirth, entry_stamp(birth));
    }
    return MAX(earliest, latest_rebirth);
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

void births_emit(struct tracker *tracker, struct range range, uint64_t part_of, unsigned traits)
{
    uint64_t stamp =
        births_stamp(tracker, (struct range){range.start - MIN(range.start, WINDOW_GAP), range.end});
    if (rangemap_overlap(&tracker->births, range))
        stamp = births_stamp(tracker, range);
    if (stamp == NEVER || rangemap_assign(&tracker->live, entry_of(range, stamp, traits & ~IS_TRACE)))
        return;
    struct code swept = tracker->sweep.code;
    struct code code = {range.start, swept.bytes + (range.start - swept.address), range_size(range)};
    uint64_t tag = traits & HAS_HEADER && !part_of ? tag_of(swept, range.start - swept.address) : 0;
    /* A growing function's first blocks are too short to tell it from others. A trace has no header to do
     * so, often differs from its like only in data, and is never moved. */
    if (traits & (IS_GROWING | IS_TRACE) && !part_of)
        tag = range.start;
    tracker->sink.found(tracker->sink.context, &(struct found){{&code, 1}, stamp, part_of, tag});
}

static uint64_t next_live(const struct tracker *tracker, uint64_t address)
{
    const struct range_entry *next = rangemap_from(&tracker->live, address);
    return next ? MAX(next->range.start, address) : UINT64_MAX;
}

/* The births that are cut together with the one at `first`. */
static struct window gather(const struct tracker *tracker, struct range first)
{
    struct window window = {first, false};
    uint64_t wall = next_live(tracker, first.end);
    for (const struct range_entry *next; (next = rangemap_from(&tracker->births, window.fresh.end));) {
        if (next->range.start > MIN(window.fresh.end + WINDOW_GAP, wall - 1))
            break;
        if ((window.is_full = next->range.end - first.start > WINDOW_LIMIT))
            break;
        window.fresh.end = next->range.end;
    }
    /* An instruction that was cut short starts where the code before it ends. */
    const struct range_entry *before = rangemap_before(&tracker->live, first.start);
    if (before && before->number & (IS_OPEN | IS_GROWING) && first.start - before->range.end < LONGEST_INSN)
        window.fresh.start = before->range.end;
    return window;
}

static int sweep_window(struct tracker *tracker, struct window window)
{
    struct range range = window.fresh;
    const struct range_entry *next = window.is_full ? NULL : rangemap_from(&tracker->births, range.end);
    if (tracker->sweep.reader.signs)
        range.end = MIN(MIN(range.end + (window.is_full ? 0 : WINDOW_SLACK), next_live(tracker, range.end)),
                        next ? next->range.start : UINT64_MAX);
    if (vec_reserve(&tracker->window, range_size(range)))
        return -ENOMEM;
    shadow_read(&tracker->shadow, range, tracker->window.items);
    tracker->sweep.code = (struct code){range.start, tracker->window.items, range_size(range)};
    if (!tracker->sweep.reader.signs)
        return 0;
    int error = sweep_code(&tracker->sweep, tracker->sweep.code, range_size(window.fresh));
    return error ? error : split_functions(&tracker->sweep, &tracker->spans);
}

static struct range range_of(const struct sweep *sweep, size_t first, size_t last)
{
    return (struct range){sweep->code.address + sweep->blocks.items[first].start,
                          sweep->code.address + sweep->blocks.items[last].end +
                              sweep->blocks.items[last].pool};
}

/* Whether `block` runs on into bytes that are not written. */
static bool runs_off(const struct sweep *sweep, const struct block *block)
{
    return block->exit == FLOW_NEXT && probe_is_blank(sweep->code, block->end + LONGEST_INSN);
}

static bool is_half_written(const struct tracker *tracker, const struct span *span)
{
    const struct sweep *sweep = &tracker->sweep;
    const struct block *last = &sweep->blocks.items[span->last];
    uint64_t end = sweep->code.address + last->end;
    if (runs_off(sweep, last))
        return next_live(tracker, end) - end >= LONGEST_INSN;
    struct edges edges = sweep_edges(sweep, &sweep->blocks.items[span->first], last);
    vec_each (edge, &edges)
        if (edge->flow != FLOW_NEXT && edge->target - end < LONGEST_BRANCH &&
            !tracker_has_code(tracker, (struct range){edge->target, edge->target + 1}))
            return true;
    return false;
}

static bool is_closed(const struct sweep *sweep, const struct span *span)
{
    const struct block *first = &sweep->blocks.items[span->first], *last = &sweep->blocks.items[span->last];
    for (const struct block *block = first; block <= last; block++)
        if (block->traits & BLOCK_CALLS || block->exit == FLOW_INDIRECT_JUMP)
            return false;
    struct edges edges = sweep_edges(sweep, first, last);
    vec_each (edge, &edges)
        if (!range_holds(range_of(sweep, span->first, span->last), edge->target))
            return false;
    return true;
}

/* The live code that the swept code starts behind, if it has one of `traits` and is within `distance`. */
static const struct range_entry *live_before(const struct tracker *tracker, unsigned traits,
                                             uint64_t distance)
{
    uint64_t start = tracker->sweep.code.address;
    const struct range_entry *before = rangemap_before(&tracker->live, start);
    return before && before->number & traits && start - before->range.end <= distance ? before : NULL;
}

/* An address in the function of which `span` is the rest, or the beginning, or 0. Widens `range` to meet it.
 */
static uint64_t find_other_half(const struct tracker *tracker, const struct span *span, struct range *range)
{
    const struct block *first = &tracker->sweep.blocks.items[span->first];
    const struct range_entry *other = span->first ? NULL : live_before(tracker, IS_OPEN, 0);
    if (other && !first->start && !(first->traits & BLOCK_PROLOGUE))
        return other->range.start;
    /* Pages are read one by one, so a look can see the second page of a function before the first. */
    uint64_t next = next_live(tracker, range->end);
    if (tracker->sweep.blocks.items[span->last].exit != FLOW_NEXT || next - range->end >= 2 * LONGEST_INSN ||
        next % TRACKER_PAGE >= LONGEST_INSN || next != code_range(tracker->sweep.code).end)
        return 0;
    range->end = next;
    return next;
}

/* Only its first piece makes a lump's name, which thus costs little and does not depend on the data in it. */
static void report_lump(struct tracker *tracker, const struct span *span)
{
    unsigned traits = IS_LUMP | (span->kind == SPAN_INTERPRETER ? IS_INTERPRETER : 0);
    struct range all = range_of(&tracker->sweep, span->first, span->last);
    const struct range_entry *begun = NULL;
    if (span->kind == SPAN_INTERPRETER && !span->first)
        begun = live_before(tracker, IS_INTERPRETER, INTERPRETER_GAP);
    if (begun) {
        all.start = tracker->sweep.code.address;
        births_emit(tracker, all, begun->range.start, traits);
        return;
    }
    struct range head = range_of(&tracker->sweep, span->first, span->head);
    births_emit(tracker, head, 0, traits);
    if (head.end < all.end)
        births_emit(tracker, (struct range){head.end, all.end}, head.start, traits);
}

/* Whether `span` is what is left of an older function, before or behind the code that overwrote it. */
static bool is_remains(const struct tracker *tracker, const struct span *span, struct range range)
{
    const struct range_entry *birth = rangemap_overlap(&tracker->births, range);
    const struct block *last = &tracker->sweep.blocks.items[span->last];
    return !birth || (birth->number & IS_REBORN && birth->range.start == range.start &&
                      last->exit == FLOW_NEXT && span + 1 < tracker->spans.items + tracker->spans.count);
}

/* Whether it never returns, and is more than a stub. */
static bool is_trace(const struct sweep *sweep, const struct span *span)
{
    enum { LONGEST_STUB = 32 };
    for (size_t i = span->first; i <= span->last; i++)
        if (sweep->blocks.items[i].exit == FLOW_RETURN)
            return false;
    return range_size(range_of(sweep, span->first, span->last)) > LONGEST_STUB;
}

static void report_span(struct tracker *tracker, const struct span *span, bool is_cut_short)
{
    const struct sweep *sweep = &tracker->sweep;
    struct range range = range_of(sweep, span->first, span->last);
    if (span->kind != SPAN_FUNCTION) {
        report_lump(tracker, span);
    } else if (!is_remains(tracker, span, range)) {
        uint64_t part_of = find_other_half(tracker, span, &range);
        bool is_open = is_cut_short || runs_off(sweep, &sweep->blocks.items[span->last]);
        unsigned traits = is_open ? IS_OPEN : is_closed(sweep, span) ? IS_CLOSED : 0;
        births_emit(tracker, range, part_of,
                    traits | (span->has_header        ? HAS_HEADER
                              : is_trace(sweep, span) ? IS_TRACE
                                                      : 0));
    }
}

/* Starts or goes on with a wait for `range`, and returns true, unless patience is over. */
static bool wait_for(struct tracker *tracker, struct range range, uint64_t now)
{
    const struct range_entry *begun = rangemap_overlap(&tracker->waits, range);
    uint64_t deadline = begun ? begun->number : now + TRACKER_PATIENCE;
    return now != NEVER && now < deadline &&
           !rangemap_assign(&tracker->waits, (struct range_entry){range, .number = deadline});
}

/* Reports the functions in the swept window, and returns the address up to which that is done. */
static uint64_t report_spans(struct tracker *tracker, struct window window, uint64_t now)
{
    const struct sweep *sweep = &tracker->sweep;
    struct spans *spans = &tracker->spans;
    split_join_lumps(sweep, live_before(tracker, IS_INTERPRETER, INTERPRETER_GAP), spans);
    if (!spans->count)
        return window.fresh.end;
    const struct span *last = &spans->items[spans->count - 1];
    for (const struct span *span = spans->items; span < last; span++)
        report_span(tracker, span, false);

    struct range rest = window.fresh; /* the last span, and the gap before it */
    if (last->first)
        rest.start = MIN(range_of(sweep, 0, last->first - 1).end, rest.end);
    if (window.is_full
            ? rest.start - window.fresh.start > WINDOW_LIMIT / 4
            : is_half_written(tracker, last) && rest.start < rest.end && wait_for(tracker, rest, now))
        return rest.start;
    uint64_t end = range_of(sweep, last->first, last->last).end;
    bool is_cut_short = window.is_full && window.fresh.end - end < LONGEST_INSN;
    report_span(tracker, last, is_cut_short);
    return is_cut_short ? end : MAX(end, window.fresh.end);
}

static void drop_barren_pages(struct tracker *tracker, struct range range)
{
    for (struct range page = page_around(range.start); page.start < range.end; page = page_around(page.end))
        if (!tracker_has_code(tracker, page))
            shadow_drop(&tracker->shadow, page);
}

static uint64_t report_window(struct tracker *tracker, struct window window, uint64_t now)
{
    if (sweep_window(tracker, window))
        return window.fresh.end;
    if (!tracker->sweep.reader.signs) {
        births_emit(tracker, window.fresh, 0, 0);
        return window.fresh.end;
    }
    enum growth growth = growth_judge(tracker);
    if (growth == GROWTH_NONE)
        return report_spans(tracker, window, now);
    struct span all = {.last = tracker->sweep.blocks.count - 1};
    if (!window.is_full && (growth == GROWTH_UNCLAIMED || is_half_written(tracker, &all)) &&
        wait_for(tracker, window.fresh, now))
        return window.fresh.start;
    growth_report(tracker);
    return window.fresh.end;
}

void births_report(struct tracker *tracker, struct range within, uint64_t now)
{
    const struct range_entry *wait = rangemap_at(&tracker->waits, within.start);
    if (wait)
        within.start = wait->range.start;
    for (const struct range_entry *birth; (birth = rangemap_overlap(&tracker->births, within));) {
        struct window window = gather(tracker, birth->range);
        struct range done = {window.fresh.start, report_window(tracker, window, now)};
        rangemap_erase(&tracker->births, done);
        rangemap_erase(&tracker->waits, done);
        drop_barren_pages(tracker, done);
        within.start = window.is_full ? done.end : MAX(done.end, window.fresh.end);
    }
}
