/* Follows branches to the function that each new block belongs to. */
#include "growth.h"

void growth_link(struct growth *growth, uint64_t source, uint64_t target)
{
    /* The first link to a target stands, and a lost one only costs a name. */
    if (!rangemap_at(&growth->ledger->live, target))
        rangemap_insert(&growth->linked, (struct range_entry){{target, target + 1}, .number = source});
}

/* Whether `edge` leads to code that is new in this scan too, apart from the swept code and above it. */
static bool leads_to_sibling(const struct growth *growth, const struct edge *edge)
{
    return edge->target >= code_range(growth->sweep->code).end &&
           rangemap_at(&growth->ledger->fresh, edge->target);
}

/* The stubs that `edge` leads to, if an earlier scan reported them a moment ago. */
static struct range_entry *recent_stubs(const struct growth *growth, const struct edge *edge)
{
    struct range swept = code_range(growth->sweep->code);
    struct range_entry *stubs =
        edge->target >= swept.end ? rangemap_at(&growth->ledger->live, edge->target) : NULL;
    if (!stubs || stubs->number & (IS_SYMBOL | IS_MERGED | HAS_HEADER))
        return NULL;
    return entry_stamp(stubs) + TRACKER_TIMEOUT >= ledger_stamp(growth->ledger, swept) ? stubs : NULL;
}

static bool has_cold_part(const struct growth *growth)
{
    struct edges edges = growth->sweep->edges;
    vec_each (edge, &edges)
        if (edge->flow != FLOW_NEXT && (leads_to_sibling(growth, edge) || recent_stubs(growth, edge)))
            return true;
    return false;
}

static bool looks_like_entry(const struct block *block)
{
    return block->traits & (BLOCK_PROLOGUE | BLOCK_SAVES);
}

enum growth_verdict growth_judge(const struct growth *growth, const struct spans *spans)
{
    enum {
        AREA_GAP = 16 << 10, /* Ruby moves on to the next 16 KiB when the stubs' half of the last is full */
        FREE_ROOM = 256,     /* behind the code; where memory is filled from the top, there is none */
    };
    const struct sweep *sweep = growth->sweep;
    struct range swept = code_range(sweep->code);
    /* A page that is seen before the last may start in the middle of an instruction. */
    if (!sweep->blocks.count || (spans->items[0].has_header && swept.start % TRACKER_PAGE))
        return GROWTH_NONE;
    const struct range_entry *before = rangemap_before(&growth->ledger->live, swept.start);
    bool is_linked = rangemap_overlap(&growth->linked, swept);
    if (!before || !(before->number & IS_GROWING) || swept.start - before->range.end > AREA_GAP) {
        size_t room = sweep->code.size - sweep->blocks.items[sweep->blocks.count - 1].end;
        if (room < FREE_ROOM || spans->items[0].has_header ||
            !(is_linked || (spans->count == 1 && has_cold_part(growth))))
            return GROWTH_NONE;
    }
    return is_linked || looks_like_entry(sweep->blocks.items) ? GROWTH_READY : GROWTH_UNLINKED;
}

/* Consecutive blocks of one function. */
struct block_run {
    struct range range;
    uint64_t owner; /* where that function starts its first run; `range.start` if this is the one */
};

static void close_run(struct growth *growth, const struct block_run *run)
{
    if (run->range.start < run->range.end)
        ledger_report(growth->ledger, growth->sweep->code, run->range,
                      run->owner == run->range.start ? 0 : run->owner, IS_GROWING);
}

/* Goes on at `start` with the function that has code at `owner`, or with a new one if that is `start`. */
static void switch_owner(struct growth *growth, struct block_run *run, uint64_t start, uint64_t owner)
{
    if (owner == run->owner || (owner >= run->range.start && owner < start))
        return;
    close_run(growth, run);
    *run = (struct block_run){{start, start}, owner};
}

/* An address in the function that leads to `address`, or 0. */
static uint64_t source_of(const struct growth *growth, uint64_t address)
{
    const struct range_entry *link = rangemap_at(&growth->linked, address);
    return link ? link->number : 0;
}

/* Whether `edge` makes the address of new code, as a call by hand does with its return address. */
static bool makes_return_address(const struct growth *growth, const struct edge *edge)
{
    const struct sweep *sweep = growth->sweep;
    uint64_t offset = edge->target - sweep->code.address;
    return edge->flow == FLOW_NEXT &&
           (offset < sweep->code.size ? offset > edge->end && !probe_is_blank(sweep->code, offset)
                                      : leads_to_sibling(growth, edge));
}

/* Whether the call at `edge` ends in `last`, a jump to a callee that was there before. */
static bool jumps_to_callee(const struct growth *growth, const struct edge *edge, const struct edge *last)
{
    enum { CALL_TAIL = 24 }; /* Ruby's take 18 bytes */
    return last == edge + 1 && last->flow == FLOW_JUMP && last->end - edge->end <= CALL_TAIL &&
           !leads_to_sibling(growth, last);
}

static void add_block(struct growth *growth, struct block_run *run, const struct block *block)
{
    const struct sweep *sweep = growth->sweep;
    uint64_t base = sweep->code.address;
    struct edges edges = sweep_edges(sweep, block, block);
    vec_each (edge, &edges) {
        if (edge->target >= base + edge->end)
            growth_link(growth, base + edge->end - 1, edge->target);
        struct range_entry *stubs = edge->flow == FLOW_NEXT ? NULL : recent_stubs(growth, edge);
        if (stubs)
            stubs->number |= IS_GROWING;
        if (!makes_return_address(growth, edge) || edge->end >= block->end)
            continue;
        if (jumps_to_callee(growth, edge, &edges.items[edges.count - 1]))
            break;
        /* The callee follows with no jump. It is taken to start behind the store of the address. */
        size_t callee = edge->end + decoder_next(sweep->reader.decoder, sweep->code, edge->end).size;
        run->range.end = base + MIN(callee, block->end);
        switch_owner(growth, run, run->range.end, run->range.end);
    }
    run->range.end = base + block->end;
}

void growth_report(struct growth *growth)
{
    enum { LONGEST_GAP = 32 }; /* more is free room, which later blocks will fill */
    const struct sweep *sweep = growth->sweep;
    uint64_t first = sweep->code.address + sweep->blocks.items[0].start;
    /* Stubs that nothing leads to yet go with the next that something does. */
    const struct range_entry *link = rangemap_overlap(&growth->linked, code_range(sweep->code));
    bool is_entry = looks_like_entry(sweep->blocks.items) && !source_of(growth, first);
    struct block_run run = {{first, first}, link && !is_entry ? link->number : first};
    struct blocks blocks = sweep->blocks;
    vec_each (block, &blocks) {
        uint64_t start = sweep->code.address + block->start, source = source_of(growth, start);
        if (source || looks_like_entry(block) ||
            (block > blocks.items && block->gap & (GAP_ZEROS | GAP_TRAPS)))
            switch_owner(growth, &run, start, source ? source : start);
        if (start - run.range.end > LONGEST_GAP) {
            close_run(growth, &run);
            run.range = (struct range){start, start};
        }
        add_block(growth, &run, block);
    }
    close_run(growth, &run);
    rangemap_erase(&growth->linked, code_range(sweep->code));
}
