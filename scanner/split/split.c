/* Ranks each block as a start of a function by what lies before it and how it opens, and then lets the
 * branches across it object. docs/scanner.md has the ranks as a table. */
#include "split.h"

enum rank {
    RANK_INSIDE,
    RANK_LIKELY, /* a start, unless a branch crosses it */
    RANK_SURE,
};

enum {
    SMALLEST_HEADER = 8,    /* a pointer, as .NET has */
    LARGEST_HOLE = 32,      /* a trap's arguments, or instructions that the decoder rejects */
    LONGEST_TIE = 64 << 10, /* of a branch that holds a function with several entries together */
    TAIL_CALL_PADDINGS = 2, /* that a branch to an aligned block passes, as among Erlang's shared fragments */
    LONGEST_PADDING = 128,
    OPENING_SLOTS = 64,
    OPENING_SIZE = 7, /* LuaJIT's eighth byte is the number of the trace */
};

struct ranker {
    const struct sweep *sweep;
    const struct block *first;        /* the last sure start */
    bool has_header;                  /* the function that it began has one */
    bool switches;                    /* it has an indirect jump, whose targets nothing shows */
    uint64_t openings[OPENING_SLOTS]; /* first bytes of sure starts: a compiler opens its functions alike */
};

static bool is_aligned(const struct sweep *sweep, size_t offset, unsigned unit)
{
    return (sweep->code.address + offset) % unit == 0;
}

static size_t gap_size(const struct sweep *sweep, const struct block *block)
{
    return block->start - (block == sweep->blocks.items ? 0 : block[-1].end);
}

static bool follows_header(const struct sweep *sweep, const struct block *block)
{
    return block->gap & GAP_DATA &&
           gap_size(sweep, block) >= SMALLEST_HEADER - 2 * (block == sweep->blocks.items);
}

static uint64_t opening_of(const struct sweep *sweep, const struct block *block)
{
    uint64_t opening = 0;
    if (block->end - block->start >= OPENING_SIZE)
        memcpy(&opening, sweep->code.bytes + block->start, OPENING_SIZE);
    return opening;
}

static uint64_t *slot_of(struct ranker *ranker, uint64_t opening)
{
    return &ranker->openings[(opening * UINT64_C(0x9e3779b97f4a7c15) >> 32) % OPENING_SLOTS];
}

/* Whether the bytes before `block` are a hole in a function, which control goes around. */
static bool follows_hole(const struct sweep *sweep, const struct block *block)
{
    const struct block *before = block - 1;
    bool small = gap_size(sweep, block) < LARGEST_HOLE;
    switch (before->exit) {
    case FLOW_JUMP:
        return block->gap & GAP_DATA && block->edges > before->edges &&
               sweep->edges.items[block->edges - 1].target == sweep->code.address + block->start &&
               (small || block->gap & GAP_READ || !is_aligned(sweep, block->start, 16));
    case FLOW_TRAP:
        return small && block->gap & (GAP_DATA | GAP_ZEROS) &&
               (sweep->marks.items[block->start] & MARK_BRANCHED || !is_aligned(sweep, block->start, 8));
    case FLOW_NEXT:
        return small && !(block->traits & BLOCK_PROLOGUE) && !(block->gap & GAP_ZEROS);
    default:
        return false;
    }
}

/* Whether `block` does a little and leaves for good, as the handlers behind a function do. */
static bool is_handler(const struct sweep *sweep, const struct block *block)
{
    enum { LONGEST_HANDLER = 10 }; /* HotSpot's have up to 8 instructions */
    struct edges edges = sweep_edges(sweep, block, block);
    vec_each (edge, &edges)
        if (edge->flow == FLOW_BRANCH ||
            (edge->flow == FLOW_JUMP && edge->target - (sweep->code.address + block->end) < LONGEST_PADDING))
            return false;
    return block->length <= LONGEST_HANDLER && block->exit != FLOW_RETURN &&
           !(block->traits & BLOCK_PROLOGUE);
}

/* For a block that follows other code directly, or behind padding. */
static enum rank rank_packed(struct ranker *ranker, const struct block *block)
{
    const struct sweep *sweep = ranker->sweep;
    unsigned marks = sweep->marks.items[block->start];
    bool aligned = is_aligned(sweep, block->start, 8),
         padded = aligned && block->gap & (GAP_NOPS | GAP_TRAPS);
    bool prologue = block->traits & BLOCK_PROLOGUE, called = marks & MARK_CALLED;
    /* A check of the receiver's class, which branches to the entry proper. */
    if (ranker->has_header && block - 1 == ranker->first && marks & MARK_BRANCHED)
        return RANK_INSIDE;
    if (block[-1].exit == FLOW_CALL && prologue)
        return called ? RANK_SURE : RANK_LIKELY;
    if (block_is_stub(block) && (block->gap & GAP_TRAPS || block->exit == FLOW_CALL))
        return RANK_INSIDE;
    if (padded && (prologue || called || (block->gap & GAP_TRAPS && !(marks & MARK_BRANCHED))))
        return RANK_SURE;
    if (ranker->has_header)
        return padded || (prologue && is_aligned(sweep, block->start, 16)) ? RANK_LIKELY : RANK_INSIDE;
    if (block->gap == GAP_NOPS && !aligned) /* so they align nothing: they are room for a patch */
        return RANK_SURE;
    uint64_t opening = opening_of(sweep, block);
    if ((called && aligned) || (prologue && (called || !(marks & MARK_BRANCHED))) ||
        (opening && (padded || is_aligned(sweep, block->start, 16)) && *slot_of(ranker, opening) == opening))
        return RANK_SURE;
    if (padded || called || block->traits & BLOCK_SAVES)
        return RANK_LIKELY;
    bool may_start = aligned || block[-1].exit == FLOW_RETURN;
    return may_start && !ranker->switches && !block_is_stub(block) ? RANK_LIKELY : RANK_INSIDE;
}

static enum rank rank_block(struct ranker *ranker, const struct block *block)
{
    const struct sweep *sweep = ranker->sweep;
    if (block == sweep->blocks.items)
        return RANK_SURE;
    if (follows_hole(sweep, block))
        return RANK_INSIDE;
    bool has_own_header =
        follows_header(sweep, block) && gap_size(sweep, block) - block[-1].pool >= SMALLEST_HEADER;
    if (ranker->has_header && !has_own_header && gap_size(sweep, block) < LONGEST_PADDING &&
        is_handler(sweep, block))
        return RANK_INSIDE;
    if (block->gap & GAP_READ)
        return RANK_LIKELY;
    /* Compilers pad with instructions. Zeros are what an allocator left. */
    if (follows_header(sweep, block) || (block->gap & (GAP_ZEROS | GAP_DATA)) == GAP_ZEROS)
        return RANK_SURE;
    return rank_packed(ranker, block);
}

static void rank_blocks(const struct sweep *sweep, uint8_t *ranks)
{
    struct ranker ranker = {.sweep = sweep};
    struct blocks blocks = sweep->blocks;
    vec_each (block, &blocks) {
        *ranks = rank_block(&ranker, block);
        if (*ranks++ == RANK_SURE) {
            ranker.has_header = follows_header(sweep, block);
            ranker.first = block;
            ranker.switches = false;
            *slot_of(&ranker, opening_of(sweep, block)) = opening_of(sweep, block);
        }
        ranker.switches |= block->exit == FLOW_INDIRECT_JUMP && !is_aligned(sweep, block->end, 8);
    }
}

/* The block from `low` to `high` that holds `offset`, or the last before it. */
static const struct block *block_at(const struct block *low, const struct block *high, uint64_t offset)
{
    while (low < high) {
        const struct block *middle = high - (high - low) / 2;
        if (middle->start <= offset)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* The offset that `edge` keeps in its own function, or 0. Its ends are both from `first` to `last`. */
static size_t tied_offset(const struct sweep *sweep, const struct edge *edge, const struct block *from,
                          const struct block *first, const struct block *last)
{
    uint64_t target = edge->target - sweep->code.address;
    /* A second entry right behind the body, which checks the arguments and goes on to the first. */
    if (edge->flow == FLOW_BRANCH && target == first->start && from > first && !from->gap)
        return target + 1;
    if (edge->flow == FLOW_NEXT || target <= first->start || target >= last->end)
        return 0;
    if (!is_aligned(sweep, target, 8))
        return target;
    const struct block *to = block_at(first, last, target);
    size_t paddings = MAX(to->paddings, from->paddings) - MIN(to->paddings, from->paddings);
    /* A function that opens by saving registers cannot leave by a branch: it only aligns many labels. */
    bool may_be_tail_call = (edge->flow == FLOW_JUMP && to->gap == GAP_NOPS) ||
                            (paddings >= TAIL_CALL_PADDINGS && !(first->traits & BLOCK_SAVES));
    return to->start == target && may_be_tail_call ? 0 : target;
}

/* Demotes the likely starts behind `first` and up to `last` that a branch between those two crosses. */
static void demote_crossed(const struct sweep *sweep, const struct block *first, const struct block *last,
                           uint8_t *ranks)
{
    size_t highest = 0, lowest = SIZE_MAX;
    for (const struct block *block = first; block < last; block++) {
        struct edges edges = sweep_edges(sweep, block, block);
        vec_each (edge, &edges)
            highest = MAX(highest, tied_offset(sweep, edge, block, first, last));
        if (highest >= block[1].start)
            ranks[block + 1 - first] = RANK_INSIDE;
    }
    for (const struct block *block = last; block > first; block--) {
        struct edges edges = sweep_edges(sweep, block, block);
        vec_each (edge, &edges)
            lowest = MIN(lowest, tied_offset(sweep, edge, block, first, last) - 1);
        if (lowest < block[-1].end)
            ranks[block - first] = RANK_INSIDE;
    }
}

/* The furthest block that `block` branches to and that cannot be a function of its own. */
static const struct block *furthest_tie(const struct sweep *sweep, const struct block *block,
                                        const uint8_t *ranks, const struct block *furthest)
{
    const struct block *last = &sweep->blocks.items[sweep->blocks.count - 1];
    struct edges edges = sweep_edges(sweep, block, block);
    vec_each (edge, &edges) {
        uint64_t target = edge->target - sweep->code.address;
        if (edge->flow != FLOW_BRANCH || target < furthest->end || target - edge->end > LONGEST_TIE ||
            is_aligned(sweep, target, 8))
            continue;
        const struct block *to = block_at(furthest, MIN(last, furthest + (target - furthest->start)), target);
        if (to->start == target && ranks[to - sweep->blocks.items] == RANK_INSIDE)
            furthest = to;
    }
    return furthest;
}

/* An object with a header may have several entries, and keep the slow paths of all at its end. */
static void demote_tied(const struct sweep *sweep, uint8_t *ranks)
{
    const struct block *tie = sweep->blocks.items, *next_sure = tie;
    const struct block *end = tie + sweep->blocks.count;
    bool has_header = false;
    struct blocks blocks = sweep->blocks;
    vec_each (block, &blocks) {
        uint8_t *rank = &ranks[block - sweep->blocks.items];
        if (block <= tie && block != sweep->blocks.items)
            *rank = RANK_INSIDE;
        if (*rank == RANK_SURE)
            has_header = follows_header(sweep, block);
        while (next_sure < end && (next_sure <= block || ranks[next_sure - sweep->blocks.items] != RANK_SURE))
            next_sure++;
        if (has_header && next_sure < end) {
            const struct block *far = furthest_tie(sweep, block, ranks, MAX(tie, next_sure));
            tie = far > next_sure ? far : tie;
        }
    }
}

static int collect_spans(const struct sweep *sweep, const uint8_t *ranks, struct spans *out)
{
    for (uint32_t i = 0; i < sweep->blocks.count; i++) {
        const struct block *block = &sweep->blocks.items[i];
        struct span *open = out->count ? &out->items[out->count - 1] : NULL;
        /* A stub behind a header is a way in to what follows it. */
        bool is_entry_stub = open && open->has_header && open->first == i - 1 && block_is_stub(block - 1);
        if (open && (ranks[i] == RANK_INSIDE || (ranks[i] == RANK_LIKELY && is_entry_stub)))
            open->last = open->head = i;
        else if (vec_push(out, (struct span){i, i, i, SPAN_FUNCTION, follows_header(sweep, block)}))
            return -ENOMEM;
    }
    return 0;
}

int split_functions(const struct sweep *sweep, struct spans *out)
{
    size_t count = sweep->blocks.count;
    out->count = 0;
    if (!count)
        return 0;
    uint8_t *ranks = mem_alloc(count);
    if (!ranks)
        return -ENOMEM;
    rank_blocks(sweep, ranks);
    demote_tied(sweep, ranks);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        bool has_likely = false;
        for (; end < count && ranks[end] != RANK_SURE; end++)
            has_likely |= ranks[end] == RANK_LIKELY;
        if (has_likely)
            demote_crossed(sweep, &sweep->blocks.items[first], &sweep->blocks.items[end - 1], ranks + first);
    }
    int error = collect_spans(sweep, ranks, out);
    mem_free(ranks);
    return error;
}
