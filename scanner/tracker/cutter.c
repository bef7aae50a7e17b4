/* Gathers neighbouring stretches of new code into windows, and has each swept and split. */
#include "cutter.h"

enum {
    WINDOW_LIMIT = 384 << 10,  /* a longer function comes in parts; oneDNN's have up to 275 KB */
    WINDOW_SLACK = 2048,       /* how far a function may go on in bytes that happen not to have changed */
    LONGEST_BRANCH = 64 << 10, /* into the part of a function that is not written yet */
    LONGEST_INSN = 16,
    LONGEST_STUB = 32, /* its twins come by the hundred, and share a name */
};

struct window {
    struct range fresh;
    bool is_full; /* more new code follows at once */
};

/* The new code that is cut together with that at `first`. */
static struct window gather(const struct cutter *cutter, struct range first)
{
    struct window window = {first, false};
    uint64_t wall = ledger_next_live(cutter->ledger, first.end);
    for (const struct range_entry *next; (next = rangemap_from(&cutter->ledger->fresh, window.fresh.end));) {
        if (next->range.start > MIN(window.fresh.end + FRESH_GAP, wall - 1))
            break;
        if ((window.is_full = next->range.end - first.start > WINDOW_LIMIT))
            break;
        window.fresh.end = next->range.end;
    }
    /* An instruction that was cut short starts where the code before it ends. */
    const struct range_entry *before = rangemap_before(&cutter->ledger->live, first.start);
    if (before && before->number & (IS_OPEN | IS_GROWING) && first.start - before->range.end < LONGEST_INSN)
        window.fresh.start = before->range.end;
    return window;
}

static int sweep_window(struct cutter *cutter, struct window window)
{
    struct range range = window.fresh;
    const struct range_entry *next = window.is_full ? NULL : rangemap_from(&cutter->ledger->fresh, range.end);
    if (cutter->sweep.reader.evidence)
        range.end = MIN(
            MIN(range.end + (window.is_full ? 0 : WINDOW_SLACK), ledger_next_live(cutter->ledger, range.end)),
            next ? next->range.start : UINT64_MAX);
    if (vec_reserve(&cutter->window, range_size(range)))
        return -ENOMEM;
    shadow_read(cutter->shadow, range, cutter->window.items);
    cutter->sweep.code = (struct code){range.start, cutter->window.items, range_size(range)};
    if (!cutter->sweep.reader.evidence)
        return 0;
    int error = sweep_code(&cutter->sweep, cutter->sweep.code, range_size(window.fresh));
    return error ? error : split_functions(&cutter->sweep, &cutter->spans);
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

static bool is_half_written(const struct cutter *cutter, const struct span *span)
{
    const struct sweep *sweep = &cutter->sweep;
    const struct block *last = &sweep->blocks.items[span->last];
    uint64_t end = sweep->code.address + last->end;
    if (runs_off(sweep, last))
        return ledger_next_live(cutter->ledger, end) - end >= LONGEST_INSN;
    struct edges edges = sweep_edges(sweep, &sweep->blocks.items[span->first], last);
    vec_each (edge, &edges)
        if (edge->flow != FLOW_NEXT && edge->target - end < LONGEST_BRANCH &&
            !ledger_has_code(cutter->ledger, (struct range){edge->target, edge->target + 1}))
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
static const struct range_entry *live_before(const struct cutter *cutter, unsigned traits, uint64_t distance)
{
    uint64_t start = cutter->sweep.code.address;
    const struct range_entry *before = rangemap_before(&cutter->ledger->live, start);
    return before && before->number & traits && start - before->range.end <= distance ? before : NULL;
}

/* An address in the function of which `span` is the rest, or the beginning, or 0. Widens `range` to meet it.
 */
static uint64_t find_other_half(const struct cutter *cutter, const struct span *span, struct range *range)
{
    const struct block *first = &cutter->sweep.blocks.items[span->first];
    const struct range_entry *other = span->first ? NULL : live_before(cutter, IS_OPEN, 0);
    if (other && !first->start && !(first->traits & BLOCK_PROLOGUE))
        return other->range.start;
    /* Pages are read one by one, so a scan can see the second page of a function before the first. */
    uint64_t next = ledger_next_live(cutter->ledger, range->end);
    if (cutter->sweep.blocks.items[span->last].exit != FLOW_NEXT || next - range->end >= 2 * LONGEST_INSN ||
        next % TRACKER_PAGE >= LONGEST_INSN || next != code_range(cutter->sweep.code).end)
        return 0;
    range->end = next;
    return next;
}

/* Only its first piece makes a group's name, which thus costs little and does not depend on the data in it.
 */
static void report_group(struct cutter *cutter, const struct span *span)
{
    unsigned traits = IS_MERGED | (span->kind == SPAN_INTERPRETER ? IS_INTERPRETER : 0);
    struct range all = range_of(&cutter->sweep, span->first, span->last);
    const struct range_entry *begun = NULL;
    if (span->kind == SPAN_INTERPRETER && !span->first)
        begun = live_before(cutter, IS_INTERPRETER, INTERPRETER_GAP);
    if (begun) {
        all.start = cutter->sweep.code.address;
        ledger_report(cutter->ledger, cutter->sweep.code, all, begun->range.start, traits);
        return;
    }
    struct range head = range_of(&cutter->sweep, span->first, span->head);
    ledger_report(cutter->ledger, cutter->sweep.code, head, 0, traits);
    if (head.end < all.end)
        ledger_report(cutter->ledger, cutter->sweep.code, (struct range){head.end, all.end}, head.start,
                      traits);
}

/* Whether `span` is what is left of an older function, before or behind the code that overwrote it. */
static bool is_remains(const struct cutter *cutter, const struct span *span, struct range range)
{
    const struct range_entry *fresh = rangemap_overlap(&cutter->ledger->fresh, range);
    const struct block *last = &cutter->sweep.blocks.items[span->last];
    return !fresh || (fresh->number & IS_OVERWRITE && fresh->range.start == range.start &&
                      last->exit == FLOW_NEXT && span + 1 < cutter->spans.items + cutter->spans.count);
}

static void report_span(struct cutter *cutter, const struct span *span, bool is_cut_short)
{
    const struct sweep *sweep = &cutter->sweep;
    struct range range = range_of(sweep, span->first, span->last);
    if (span->kind != SPAN_FUNCTION) {
        report_group(cutter, span);
    } else if (!is_remains(cutter, span, range)) {
        uint64_t part_of = find_other_half(cutter, span, &range);
        bool is_open = is_cut_short || runs_off(sweep, &sweep->blocks.items[span->last]);
        unsigned traits = is_open ? IS_OPEN : is_closed(sweep, span) ? IS_CLOSED : 0;
        ledger_report(cutter->ledger, cutter->sweep.code, range, part_of,
                      traits | (span->has_header                   ? HAS_HEADER
                                : range_size(range) > LONGEST_STUB ? IS_PINNED
                                                                   : 0));
    }
}

/* Starts or goes on with a wait for `range`, and returns true, unless that has timed out. */
static bool wait_for(struct cutter *cutter, struct range range, uint64_t now)
{
    const struct range_entry *begun = rangemap_overlap(&cutter->ledger->waits, range);
    uint64_t deadline = begun ? begun->number : now + TRACKER_TIMEOUT;
    return now != NEVER && now < deadline &&
           !rangemap_assign(&cutter->ledger->waits, (struct range_entry){range, .number = deadline});
}

/* Reports the functions in the swept window, and returns the address up to which that is done. */
static uint64_t report_spans(struct cutter *cutter, struct window window, uint64_t now)
{
    const struct sweep *sweep = &cutter->sweep;
    struct spans *spans = &cutter->spans;
    split_merge_groups(sweep, live_before(cutter, IS_INTERPRETER, INTERPRETER_GAP), spans);
    if (!spans->count)
        return window.fresh.end;
    const struct span *last = &spans->items[spans->count - 1];
    for (const struct span *span = spans->items; span < last; span++)
        report_span(cutter, span, false);

    struct range rest = window.fresh; /* the last span, and the gap before it */
    if (last->first)
        rest.start = MIN(range_of(sweep, 0, last->first - 1).end, rest.end);
    if (window.is_full
            ? rest.start - window.fresh.start > WINDOW_LIMIT / 4
            : is_half_written(cutter, last) && rest.start < rest.end && wait_for(cutter, rest, now))
        return rest.start;
    uint64_t end = range_of(sweep, last->first, last->last).end;
    bool is_cut_short = window.is_full && window.fresh.end - end < LONGEST_INSN;
    report_span(cutter, last, is_cut_short);
    return is_cut_short ? end : MAX(end, window.fresh.end);
}

static void drop_codeless_pages(struct cutter *cutter, struct range range)
{
    for (struct range page = page_around(range.start); page.start < range.end; page = page_around(page.end))
        if (!ledger_has_code(cutter->ledger, page))
            shadow_drop(cutter->shadow, page);
}

static uint64_t report_window(struct cutter *cutter, struct window window, uint64_t now)
{
    if (sweep_window(cutter, window))
        return window.fresh.end;
    if (!cutter->sweep.reader.evidence) {
        ledger_report(cutter->ledger, cutter->sweep.code, window.fresh, 0, 0);
        return window.fresh.end;
    }
    enum growth_verdict growth = growth_judge(cutter->growth, &cutter->spans);
    if (growth == GROWTH_NONE)
        return report_spans(cutter, window, now);
    struct span all = {.last = cutter->sweep.blocks.count - 1};
    if (!window.is_full && (growth == GROWTH_UNLINKED || is_half_written(cutter, &all)) &&
        wait_for(cutter, window.fresh, now))
        return window.fresh.start;
    growth_report(cutter->growth);
    return window.fresh.end;
}

void cutter_report(struct cutter *cutter, struct range within, uint64_t now)
{
    const struct range_entry *wait = rangemap_at(&cutter->ledger->waits, within.start);
    if (wait)
        within.start = wait->range.start;
    for (const struct range_entry *fresh; (fresh = rangemap_overlap(&cutter->ledger->fresh, within));) {
        struct window window = gather(cutter, fresh->range);
        struct range done = {window.fresh.start, report_window(cutter, window, now)};
        rangemap_erase(&cutter->ledger->fresh, done);
        rangemap_erase(&cutter->ledger->waits, done);
        drop_codeless_pages(cutter, done);
        within.start = window.is_full ? done.end : MAX(done.end, window.fresh.end);
    }
}

void cutter_free(struct cutter *cutter)
{
    vec_free(&cutter->window);
    vec_free(&cutter->spans);
    sweep_free(&cutter->sweep);
}
