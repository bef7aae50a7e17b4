/* A linear sweep that trusts what earlier code branches to, and probes whatever else it meets. */
#include "sweep.h"

enum {
    AFTER_CALL = 6,          /* instructions that data behind a call can pass for */
    NEAR_ADDRESS = 64 << 20, /* how far a function's cold part may be */
    SEARCH_STRIDE = 1024,    /* keeps the search for marks from running far ahead of that for code */
    HOP = 8,                 /* an entry may jump over a call that is switched off */
    TRAP_PAYLOAD = 32,       /* SBCL puts up to 20 bytes of arguments behind a trap */
};

static void mark(struct sweep *sweep, uint64_t address, enum mark how)
{
    if (address - sweep->code.address < sweep->code.size)
        sweep->marks.items[address - sweep->code.address] |= how;
}

static int note_target(struct sweep *sweep, struct insn insn, size_t end)
{
    static const uint8_t marks[FLOW_TRAP + 1] = {
        [FLOW_BRANCH] = MARK_BRANCHED, [FLOW_JUMP] = MARK_JUMPED, [FLOW_CALL] = MARK_CALLED};
    bool runs = flow_has_target(insn.flow);
    if (runs || insn.flags & (INSN_PC_OPERAND | INSN_TABLE))
        mark(sweep, insn.target,
             runs                                       ? marks[insn.flow]
             : insn.flags & (INSN_ADDRESS | INSN_TABLE) ? MARK_NAMED
                                                        : MARK_READ);
    bool near = insn.flags & INSN_ADDRESS && insn.target - (sweep->code.address + end) < NEAR_ADDRESS;
    if (runs ? insn.flow == FLOW_CALL : !near)
        return 0;
    return vec_push(&sweep->edges, (struct edge){insn.target, end, runs ? insn.flow : FLOW_NEXT});
}

/* The block as it was behind its last call. If that call never returns, the block ends there. */
struct last_call {
    struct block block;
    size_t edges;
    unsigned since; /* instructions, not counting padding */
};

static size_t pass_plain(const struct sweep *sweep, struct block *block, struct last_call *call)
{
    unsigned count;
    block->end = skip_plain(sweep->reader, sweep->code, block->end, &count);
    block->length = MIN(block->length + count, UINT8_MAX);
    call->since += count;
    return block->end;
}

/* Extends `block` from its start. */
static int read_block(struct sweep *sweep, struct block *block)
{
    struct last_call call = {.since = AFTER_CALL};
    struct code code = sweep->code;
    for (size_t offset = block->start; offset < code.size; offset = pass_plain(sweep, block, &call)) {
        struct insn insn = decoder_next(sweep->reader.decoder, code, offset);
        bool next_function = insn.flags & INSN_PROLOGUE && !call.since && (code.address + offset) % 16 == 0;
        if (insn_is_bad(insn) || next_function) {
            if (call.since < AFTER_CALL) {
                *block = call.block;
                sweep->edges.count = call.edges;
            }
            break;
        }
        if (!block->length && insn.flags & INSN_PROLOGUE)
            block->traits = BLOCK_PROLOGUE;
        else if (!block->length && sweep->reader.evidence->saves(code.bytes + offset, insn))
            block->traits = BLOCK_SAVES;
        block->end = offset + insn.size;
        block->length += block->length < UINT8_MAX;
        call.since += !(insn.flags & INSN_NOP);
        if (insn.target && note_target(sweep, insn, block->end))
            return -ENOMEM;
        if (insn_is_call(insn)) {
            block->traits |= BLOCK_CALLS;
            call = (struct last_call){*block, sweep->edges.count, 0};
            call.block.exit = FLOW_CALL;
        } else if (block->length == 1 && insn.flow == FLOW_JUMP &&
                   insn.target - code.address - block->end <= HOP && insn.target - code.address < code.size) {
            block->end = insn.target - code.address;
        } else if (flow_stops(insn.flow)) {
            block->exit = insn.flow;
            if (insn.flow == FLOW_INDIRECT_JUMP && sweep->reader.evidence->dispatches(code, offset))
                block->traits |= BLOCK_DISPATCHES;
            break;
        }
    }
    return 0;
}

/* Whether earlier code leads to `offset`, and something was written there. */
static bool is_reached(const struct sweep *sweep, size_t offset)
{
    return sweep->marks.items[offset] & MARK_RUNS && !probe_is_blank(sweep->code, offset);
}

/* The first offset from `offset` up to `limit` that is reached, or `limit`. */
static size_t next_reached(const struct sweep *sweep, size_t offset, size_t limit)
{
    struct code marks = {0, sweep->marks.items, limit};
    while (offset < limit && !is_reached(sweep, offset))
        offset += marks.bytes[offset] ? 1 : probe_run(marks, offset, limit);
    return offset;
}

static size_t skip_padding(const struct sweep *sweep, size_t offset, uint8_t *gap)
{
    struct code code = sweep->code;
    size_t unit = sweep->reader.evidence->unit;
    while (offset < code.size && !is_reached(sweep, offset)) {
        size_t size = align_down(probe_run(code, offset, SEARCH_STRIDE), unit);
        if (size && !code.bytes[offset]) {
            *gap |= GAP_ZEROS;
        } else {
            struct insn insn = decoder_next(sweep->reader.decoder, code, offset);
            bool filler = insn_is_bad(insn) && probe_is_blank(code, offset);
            if (!filler && insn.flow != FLOW_TRAP && !(insn.flags & INSN_NOP))
                break;
            *gap |= filler ? GAP_ZEROS : insn.flow == FLOW_TRAP ? GAP_TRAPS : GAP_NOPS;
            size = MAX(size, insn.size);
        }
        offset = next_reached(sweep, offset + 1, MIN(offset + size, code.size));
    }
    return offset;
}

/* The start of the next block in data, or the end of the code. */
static size_t skip_data(const struct sweep *sweep, size_t from, size_t fresh)
{
    enum { OVERLAP = 64 }; /* a start is found from a common instruction some way behind it */
    for (size_t offset = from; offset < fresh;) {
        size_t limit = MIN(offset + SEARCH_STRIDE, fresh), reached = next_reached(sweep, offset, limit);
        size_t found =
            probe_search(sweep->reader, sweep->code, MAX(from + OVERLAP, offset) - OVERLAP, reached);
        if (found < limit)
            return found;
        offset = limit;
    }
    return next_reached(sweep, MAX(from, fresh), sweep->code.size);
}

/* Whether the bytes from `offset` to the next that is reached are the arguments of a trap. */
static bool is_payload(const struct sweep *sweep, size_t offset)
{
    size_t limit = MIN(offset + TRAP_PAYLOAD, sweep->code.size), reached = next_reached(sweep, offset, limit);
    while (reached < limit && offset < reached)
        offset += decoder_next(sweep->reader.decoder, sweep->code, offset).size;
    return offset > reached;
}

/* Padding follows instructions. Nops that follow anything else keep room for a patch at an entry. The probes
 * may have passed over a few short instructions behind them. */
static size_t include_entry_nops(const struct sweep *sweep, size_t from, size_t start)
{
    size_t entry = start - MIN((sweep->code.address + start) % 16, start), offset = entry;
    if (entry <= from || sweep->code.bytes[entry - 1] == sweep->code.bytes[entry])
        return start;
    for (struct insn insn; offset < start; offset += insn.size) {
        insn = decoder_next(sweep->reader.decoder, sweep->code, offset);
        if (offset == entry ? !(insn.flags & INSN_NOP) : insn_is_bad(insn) || insn.flow != FLOW_NEXT)
            return start;
    }
    return offset == start ? entry : start;
}

/* Sets the start of the block that follows `offset`, and its gap. */
static void find_block(const struct sweep *sweep, size_t offset, size_t fresh, struct block *block)
{
    struct code code = sweep->code;
    size_t start = skip_padding(sweep, offset, &block->gap);
    enum evidence_level needed = block->gap & GAP_ZEROS ? EVIDENCE_ALONE : EVIDENCE_EXPECTED;
    bool found = start >= code.size || is_reached(sweep, start) ||
                 (start < fresh && !is_payload(sweep, start) && probe_at(sweep->reader, code, start, needed));
    if (!found) {
        block->gap |= GAP_DATA;
        size_t next = skip_data(sweep, MIN(start + sweep->reader.evidence->unit, code.size), fresh);
        start = offset || next >= fresh ? next : probe_behind_header(sweep->reader, code, start, next);
    }
    if (start < code.size && (block->gap & (GAP_DATA | GAP_ZEROS) || !offset) && !is_reached(sweep, start)) {
        if (found)
            start = probe_past_scrap(sweep->reader, code, start);
        size_t entry = probe_past_pointers(sweep->reader, code, start, !found);
        block->gap |= entry > start ? GAP_DATA : 0;
        start = include_entry_nops(sweep, offset, entry);
    }
    block->start = block->end = start;
}

/* Notes what earlier code does with the bytes between `before` and `block`. */
static void find_pool(const struct sweep *sweep, struct block *before, struct block *block)
{
    enum { POOL_GAP = 32, CONSTANT = 8 }; /* from the code to the first constant, and between constants */
    size_t limit = MIN(block->start, before->end + UINT16_MAX), last = before->end;
    for (size_t offset = last; offset < MIN(limit, last + POOL_GAP); offset++) {
        uint8_t marks = sweep->marks.items[offset];
        block->gap |= marks & (MARK_READ | MARK_NAMED) ? GAP_READ : 0;
        if (marks & MARK_READ) {
            last = offset;
            before->pool = MIN(offset + CONSTANT, limit) - before->end;
        }
    }
}

int sweep_code(struct sweep *sweep, struct code code, size_t fresh)
{
    sweep->code = code;
    sweep->marks.count = sweep->blocks.count = sweep->edges.count = 0;
    if (vec_reserve(&sweep->marks, code.size + 1) || vec_reserve(&sweep->edges, 1))
        return -ENOMEM;
    memset(sweep->marks.items, 0, code.size + 1);
    size_t offset = align_up(code.address, sweep->reader.evidence->unit) - code.address;
    for (uint8_t gap = 0; offset < code.size;) {
        struct block block = {.edges = sweep->edges.count, .exit = FLOW_NEXT, .gap = gap};
        find_block(sweep, offset, fresh, &block);
        struct block *before = sweep->blocks.count ? &sweep->blocks.items[sweep->blocks.count - 1] : NULL;
        if (before && block.gap & (GAP_DATA | GAP_ZEROS))
            find_pool(sweep, before, &block);
        if (block.start >= code.size)
            break;
        block.paddings = !!(block.gap & GAP_NOPS) + (before ? before->paddings : 0);
        if (read_block(sweep, &block) || (block.length && vec_push(&sweep->blocks, block)))
            return -ENOMEM;
        offset = MAX(block.end, block.start + sweep->reader.evidence->unit);
        gap = block.length ? 0 : block.gap | GAP_DATA;
    }
    return 0;
}

void sweep_free(struct sweep *sweep)
{
    vec_free(&sweep->marks);
    vec_free(&sweep->blocks);
    vec_free(&sweep->edges);
}
