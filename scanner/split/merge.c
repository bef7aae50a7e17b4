/* Joins what would be hundreds of meaningless functions: an interpreter's handlers, tables of stubs. */
#include "split.h"

enum {
    FEWEST_DISPATCHES = 16, /* HotSpot's interpreter has over 400; no compiled method in the corpus has 4 */
    STUB_GAP = 4096,
};

static unsigned count_dispatches(const struct sweep *sweep, const struct span *span)
{
    unsigned count = 0;
    for (size_t i = span->first; i <= span->last; i++)
        count += !!(sweep->blocks.items[i].traits & BLOCK_DISPATCHES);
    return count;
}

static bool holds_only_stubs(const struct sweep *sweep, const struct span *span)
{
    for (size_t i = span->first; i <= span->last; i++)
        if (!block_is_stub(&sweep->blocks.items[i]))
            return false;
    return true;
}

static size_t distance(const struct sweep *sweep, const struct span *from, const struct span *to)
{
    return sweep->blocks.items[to->first].start - sweep->blocks.items[from->last].end;
}

/* Sets `last` to the last span that dispatches in the run from `first`, and returns whether the run is an
 * interpreter: compiled functions with a switch are few among their neighbours. */
static bool find_handlers(const struct sweep *sweep, const struct span *first, const struct span *end,
                          unsigned dispatches, const struct span **last)
{
    size_t handlers = 0;
    *last = first;
    for (const struct span *span = first;
         span < end && (span == first || distance(sweep, *last, span) <= INTERPRETER_GAP); span++) {
        unsigned count = count_dispatches(sweep, span);
        dispatches += count;
        handlers += count > 0;
        *last = count ? span : *last;
    }
    return handlers && dispatches >= FEWEST_DISPATCHES && 4 * handlers > (size_t)(*last - first);
}

static const struct span *last_stub(const struct sweep *sweep, const struct span *span,
                                    const struct span *end)
{
    while (span + 1 < end && distance(sweep, span, span + 1) <= STUB_GAP && holds_only_stubs(sweep, span + 1))
        span++;
    return span;
}

void split_merge_groups(const struct sweep *sweep, bool in_interpreter, struct spans *spans)
{
    if (!spans->count)
        return;
    const struct span *end = spans->items + spans->count, *judged = spans->items;
    size_t kept = 0;
    for (const struct span *span = spans->items, *last = span; span < end; span = last + 1) {
        struct span group = *span;
        bool goes_on = in_interpreter && span == spans->items;
        if (span >= judged && (goes_on || count_dispatches(sweep, span))) {
            if (find_handlers(sweep, span, end, goes_on ? FEWEST_DISPATCHES : 0, &last))
                group.kind = SPAN_INTERPRETER;
            judged = last + 1;
        }
        if (group.kind == SPAN_FUNCTION) {
            last = holds_only_stubs(sweep, span) ? last_stub(sweep, span, end) : span;
            group.kind = last > span ? SPAN_STUBS : SPAN_FUNCTION;
        }
        group.last = last->last;
        spans->items[kept++] = group;
    }
    spans->count = kept;
}
