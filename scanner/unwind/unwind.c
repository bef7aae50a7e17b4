/* Decides how a function is entered, which its bytes do not state, and derives its CFI.
 * Each guess must be borne out by the code. docs/unwinding.md lists the cases. */
#include "unwind.h"

#include "cfi_writer.h"

/* Such code never returns by itself, and has locals below a frame pointer that it never sets. */
static bool lives_in_borrowed_frame(const struct listing *listing)
{
    return (listing->traits & (TRAIT_FRAME_LOCAL | TRAIT_SETS_FRAME_POINTER)) == TRAIT_FRAME_LOCAL &&
           !(listing->flows & 1 << FLOW_RETURN);
}

/* Code that is jumped to takes over a frame, and its returns tell how deep that was. If it leaves only by
 * tail calls, the return address is behind the frame pointer that it restores. */
static bool infer_entry(const struct convention *convention, const struct frame_evidence *evidence,
                        bool copies_link, struct frame *entry)
{
    int32_t depth = evidence->return_depth;
    if (copies_link && !evidence->unbalanced && evidence->restore_depth != UNKNOWN)
        depth = evidence->restore_depth - convention->call_pushes;
    if (!convention->call_pushes || evidence->balanced || depth == UNKNOWN ||
        depth >= convention->call_pushes)
        return false;
    int32_t extra = convention->call_pushes - depth;
    entry->stack += extra;
    if (evidence->restore_depth != UNKNOWN && evidence->restore_depth <= convention->call_pushes)
        entry->kept[KEPT_FRAME_POINTER] = (struct kept){evidence->restore_depth + extra, false};
    return true;
}

/* Traces the steps that the entry leads to. Returns 0 or an error. */
static int trace_entry(struct trace *trace, struct frame_evidence *evidence)
{
    const struct convention *convention = trace_convention(trace);
    struct frame entry = frame_at_entry(convention);
    int error = trace_spread(trace, 0, entry, evidence);
    bool copies_link = unwind_takes_over_frame(trace->listing->cache, trace->listing->parts[0]);
    if (error || !infer_entry(convention, evidence, copies_link, &entry))
        return error;
    trace_undo(trace);
    return trace_spread(trace, 0, entry, evidence);
}

/* Keeps the spread of `frame` from `step` if the code bears it out. Returns 1 if so, 0, or an error. */
static int try_island(struct trace *trace, uint16_t step, struct frame frame, bool is_entry,
                      struct frame_evidence *evidence)
{
    int error = trace_spread(trace, step, frame, evidence);
    if (error)
        return error;
    bool borne_out = evidence->agreements || evidence->balanced ||
                     (is_entry ? evidence->saves_frame_pointer : evidence->chained != NO_FRAME);
    if (borne_out && !evidence->conflicts && !evidence->unbalanced && !evidence->leaves_chain)
        return 1;
    trace_undo(trace);
    return 0;
}

static void add_evidence(struct frame_evidence *sum, const struct frame_evidence *more)
{
    sum->balanced += more->balanced;
    sum->saves_frame_pointer |= more->saves_frame_pointer;
    sum->chained = sum->chained ? sum->chained : more->chained;
    sum->calls_unchained |= more->calls_unchained;
}

/* An island is another entry, or else a case of a switch or a handler, in the frame of the body. What the
 * first kind shows is added to `entries`, and what the second shows to `body`. */
static int trace_islands(struct trace *trace, struct frame_evidence *body, struct frame_evidence *entries)
{
    struct frame entry = frame_at_entry(trace_convention(trace));
    uint32_t inner = body->chained ? body->chained : body->inner;
    vec_each (island, &trace->listing->islands) {
        if (trace->frame_of.items[*island] != NO_FRAME)
            continue;
        struct frame_evidence evidence, *sum = entries;
        int result = try_island(trace, *island, entry, true, &evidence);
        if (!result && inner) {
            result = try_island(trace, *island, trace->frames.items[inner], false, &evidence);
            sum = body;
        }
        if (result < 0)
            return result;
        if (result)
            add_evidence(sum, &evidence);
    }
    return 0;
}

/* Whether the entry's frame is borne out. A stub has nothing to show for it, but is made to be called. */
static bool was_called(const struct listing *listing, const struct frame_evidence *evidence)
{
    return evidence->balanced || evidence->saves_frame_pointer ||
           (listing_is_stub(listing) && listing->reached == listing->steps.count);
}

/* `otherwise` holds wherever no frame was traced. */
static void write_cfi(const struct trace *trace, size_t part, uint32_t otherwise, struct cfi_writer *writer)
{
    const struct listing *listing = trace->listing;
    uint32_t start = listing->part_starts[part], last = UINT32_MAX;
    for (uint32_t position = start, number = NO_STEP; position < listing->part_starts[part + 1];) {
        /* Going by `next` where there is one spares most steps a look-up that depends on the last. */
        number = number == NO_STEP ? listing->at.items[position] : number;
        uint32_t frame = number == NO_STEP ? NO_FRAME : trace->frame_of.items[number];
        frame = frame == NO_FRAME ? otherwise : frame;
        if (frame != last)
            cfi_writer_add(writer, position - start, frame == NO_FRAME ? NULL : &trace->frames.items[frame]);
        last = frame;
        position +=
            number == NO_STEP ? writer->convention->code_alignment : listing->steps.items[number].insn.size;
        number = number == NO_STEP ? NO_STEP : listing->steps.items[number].next;
    }
}

/* Every instruction runs in a chained frame that other code made. */
static int borrow_frame(struct cfi_writer *writer)
{
    if (writer) {
        struct frame chained = frame_in_chain(writer->convention);
        cfi_writer_add(writer, 0, &chained);
    }
    return FRAME_POINTER;
}

/* Traces all steps that it can. Where the first entry is not borne out, as when stubs lie back to back,
 * later ones may still be. Returns 0, -ENOENT if none is, or another error. */
static int trace_rest(struct trace *trace, struct frame_evidence *evidence)
{
    struct frame_evidence entries = {0};
    bool is_refuted = evidence->unbalanced && !evidence->chained;
    int error = is_refuted ? 0 : trace_islands(trace, evidence, &entries);
    if (!error && (is_refuted || !was_called(trace->listing, evidence))) {
        *evidence = entries = (struct frame_evidence){0};
        error = trace_reset(trace);
        error = error ? error : trace_islands(trace, evidence, &entries);
        /* A return alone says too little here, as a few bytes of data can look like one. */
        if (!entries.chained)
            return error ? error : -ENOENT;
    }
    add_evidence(evidence, &entries);
    return error;
}

/* `writer` may be NULL. */
static int derive(struct trace *trace, size_t part, struct cfi_writer *writer)
{
    if (lives_in_borrowed_frame(trace->listing))
        return borrow_frame(writer);
    struct frame_evidence evidence;
    int error = trace_reset(trace);
    if (error || (error = trace_entry(trace, &evidence)))
        return error;
    if (evidence.leaves_chain && !evidence.chained)
        return borrow_frame(writer);
    bool has_body_frame = evidence.chained && !evidence.calls_unchained;
    if ((error = trace_rest(trace, &evidence)))
        return error;
    if (writer)
        write_cfi(trace, part, has_body_frame ? evidence.chained : NO_FRAME, writer);
    return evidence.chained && !evidence.calls_unchained ? FRAME_POINTER : FRAME_RULES;
}

bool unwind_opens_frame(struct decode_cache *cache, struct code entry)
{
    enum { LONGEST_OPENING = 6 }; /* a landing pad, a signature, a probe of the stack, and the record */
    const struct convention *convention = &cache->isa->convention;
    struct frame frame = frame_at_entry(convention);
    for (size_t count = 0, offset = 0; count < LONGEST_OPENING && offset < entry.size; count++) {
        struct insn insn = cache->isa->next(cache, &entry, offset);
        if (insn.flow != FLOW_NEXT)
            break;
        struct effect effects[MOST_EFFECTS];
        for (size_t i = 0, all = cache->isa->effects(cache, &entry, offset, effects); i < all; i++)
            frame_apply(&frame, convention, effects[i]);
        if (frame_is_chained(&frame, convention))
            return true;
        offset += insn.size;
    }
    return false;
}

bool unwind_takes_over_frame(struct decode_cache *cache, struct code entry)
{
    struct effect effects[MOST_EFFECTS];
    return entry.size && cache->isa->next(cache, &entry, 0).flow == FLOW_NEXT &&
           cache->isa->effects(cache, &entry, 0, effects) && effects->kind == EFFECT_LOAD &&
           effects->base == cache->isa->convention.frame_pointer && !effects->amount;
}

bool unwind_has_frame_pointer(struct trace *trace, struct body body)
{
    const struct listing *listing = trace->listing;
    return !listing_read(trace->listing, body) && listing->reached &&
           (listing->traits & TRAIT_LINKS || lives_in_borrowed_frame(listing)) &&
           derive(trace, 0, NULL) == FRAME_POINTER;
}

int unwind_derive(struct trace *trace, struct body body, size_t part, struct bytes *cfi)
{
    struct listing *listing = trace->listing;
    if (listing_read(trace->listing, body))
        return -ENOMEM;
    if (!listing->reached || part >= listing->part_count)
        return FRAME_UNKNOWN;
    struct cfi_writer writer = cfi_writer_start(trace_convention(trace), cfi);
    int kind = derive(trace, part, &writer);
    if (kind > FRAME_UNKNOWN && listing->parts[part].size < body.parts[part].size)
        cfi_writer_add(&writer, listing->parts[part].size, NULL);
    return writer.error ? writer.error : kind < 0 && kind != -ENOMEM ? FRAME_UNKNOWN : kind;
}
