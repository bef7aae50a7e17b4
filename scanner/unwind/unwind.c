/* Decides how a function is entered, which its bytes do not state, and derives its unwind rules.
 * Each guess must be borne out by the code. docs/unwinding.md lists the cases. */
#include "rules.h"
#include "scanner/state.h"

/* Such code never returns by itself, and has locals below a frame pointer that it never sets. */
static bool lives_in_borrowed_frame(const struct listing *listing)
{
    return (listing->traits & (TRAIT_FRAME_LOCAL | TRAIT_SETS_FRAME_POINTER)) == TRAIT_FRAME_LOCAL &&
           !(listing->flows & 1 << FLOW_RETURN);
}

/* Code that is jumped to takes over a frame, and its returns tell how deep that was. */
static bool infer_entry(const struct convention *convention, const struct evidence *evidence,
                        struct frame *entry)
{
    if (!convention->call_pushes || evidence->balanced || evidence->return_depth == UNKNOWN ||
        evidence->return_depth >= convention->call_pushes)
        return false;
    int32_t extra = convention->call_pushes - evidence->return_depth;
    entry->stack += extra;
    if (evidence->restore_depth != UNKNOWN && evidence->restore_depth <= convention->call_pushes)
        entry->kept[KEPT_FRAME_POINTER] = (struct kept){evidence->restore_depth + extra, false};
    return true;
}

/* Traces the steps that the entry leads to. Returns 0 or an error. */
static int trace_entry(struct decoder *decoder, struct evidence *evidence)
{
    const struct convention *convention = &decoder->isa->convention;
    struct frame entry = frame_at_entry(convention);
    int error = trace_spread(decoder, 0, entry, evidence);
    if (error || !infer_entry(convention, evidence, &entry))
        return error;
    trace_undo(&decoder->trace);
    return trace_spread(decoder, 0, entry, evidence);
}

/* Keeps the spread of `frame` from `step` if the code bears it out. Returns 1 if so, 0, or an error. */
static int try_island(struct decoder *decoder, uint16_t step, struct frame frame, bool is_entry,
                      struct evidence *evidence)
{
    int error = trace_spread(decoder, step, frame, evidence);
    if (error)
        return error;
    bool borne_out = evidence->agreements || evidence->balanced ||
                     (is_entry ? evidence->saves_frame_pointer : evidence->chained != NO_FRAME);
    if (borne_out && !evidence->conflicts && !evidence->unbalanced && !evidence->leaves_chain)
        return 1;
    trace_undo(&decoder->trace);
    return 0;
}

static void add_evidence(struct evidence *sum, const struct evidence *more)
{
    sum->balanced += more->balanced;
    sum->saves_frame_pointer |= more->saves_frame_pointer;
    sum->chained = sum->chained ? sum->chained : more->chained;
    sum->calls_unchained |= more->calls_unchained;
}

/* An island is another entry, or else a case of a switch or a handler, in the frame of the body. What the
 * first kind shows is added to `entries`, and what the second shows to `body`. */
static int trace_islands(struct decoder *decoder, struct evidence *body, struct evidence *entries)
{
    struct trace *trace = &decoder->trace;
    struct frame entry = frame_at_entry(&decoder->isa->convention);
    uint32_t inner = body->chained ? body->chained : body->inner;
    vec_each (island, &decoder->listing.islands) {
        if (trace->frame_of.items[*island] != NO_FRAME)
            continue;
        struct evidence evidence, *sum = entries;
        int result = try_island(decoder, *island, entry, true, &evidence);
        if (!result && inner) {
            result = try_island(decoder, *island, trace->frames.items[inner], false, &evidence);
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
static bool was_called(const struct listing *listing, const struct evidence *evidence)
{
    return evidence->balanced || evidence->saves_frame_pointer ||
           (listing_is_stub(listing) && listing->reached == listing->steps.count);
}

/* `otherwise` holds wherever no frame was traced. */
static void write_rules(const struct decoder *decoder, size_t part, uint32_t otherwise, struct rules *rules)
{
    const struct listing *listing = &decoder->listing;
    const struct trace *trace = &decoder->trace;
    uint32_t start = listing->part_starts[part], last = UINT32_MAX;
    for (uint32_t position = start, number = NO_STEP; position < listing->part_starts[part + 1];) {
        /* Going by `next` where there is one spares most steps a look-up that depends on the last. */
        number = number == NO_STEP ? listing->at.items[position] : number;
        uint32_t frame = number == NO_STEP ? NO_FRAME : trace->frame_of.items[number];
        frame = frame == NO_FRAME ? otherwise : frame;
        if (frame != last)
            rules_add(rules, position - start, frame == NO_FRAME ? NULL : &trace->frames.items[frame]);
        last = frame;
        position +=
            number == NO_STEP ? rules->convention->code_alignment : listing->steps.items[number].insn.size;
        number = number == NO_STEP ? NO_STEP : listing->steps.items[number].next;
    }
}

/* Every instruction runs in a chained frame that other code made. */
static int borrow_frame(struct rules *rules)
{
    if (rules) {
        struct frame chained = frame_in_chain(rules->convention);
        rules_add(rules, 0, &chained);
    }
    return FRAME_POINTER;
}

/* Traces all steps that it can. Where the first entry is not borne out, as when stubs lie back to back,
 * later ones may still be. Returns 0, -ENOENT if none is, or another error. */
static int trace_rest(struct decoder *decoder, struct evidence *evidence)
{
    struct evidence entries = {0};
    bool is_refuted = evidence->unbalanced && !evidence->chained;
    int error = is_refuted ? 0 : trace_islands(decoder, evidence, &entries);
    if (!error && (is_refuted || !was_called(&decoder->listing, evidence))) {
        *evidence = entries = (struct evidence){0};
        error = trace_reset(&decoder->trace, &decoder->listing);
        error = error ? error : trace_islands(decoder, evidence, &entries);
        /* A return alone says too little here, as a few bytes of data can look like one. */
        if (!entries.chained)
            return error ? error : -ENOENT;
    }
    add_evidence(evidence, &entries);
    return error;
}

/* `rules` may be NULL. */
static int derive(struct decoder *decoder, size_t part, struct rules *rules)
{
    if (lives_in_borrowed_frame(&decoder->listing))
        return borrow_frame(rules);
    struct evidence evidence;
    int error = trace_reset(&decoder->trace, &decoder->listing);
    if (error || (error = trace_entry(decoder, &evidence)))
        return error;
    if (evidence.leaves_chain && !evidence.chained)
        return borrow_frame(rules);
    bool has_body_frame = evidence.chained && !evidence.calls_unchained;
    if ((error = trace_rest(decoder, &evidence)))
        return error;
    if (rules)
        write_rules(decoder, part, has_body_frame ? evidence.chained : NO_FRAME, rules);
    return evidence.relinks || (evidence.chained && !evidence.calls_unchained) ? FRAME_POINTER : FRAME_RULES;
}

bool function_opens_frame(struct decoder *decoder, struct code entry)
{
    enum { LONGEST_OPENING = 6 }; /* a landing pad, a signature, a probe of the stack, and the record */
    const struct convention *convention = &decoder->isa->convention;
    struct frame frame = frame_at_entry(convention);
    for (size_t count = 0, offset = 0; count < LONGEST_OPENING && offset < entry.size; count++) {
        struct insn insn = decoder_next(decoder, entry, offset);
        if (insn.flow != FLOW_NEXT)
            break;
        struct effect effects[MOST_EFFECTS];
        for (size_t i = 0, all = decoder->isa->effects(decoder, &entry, offset, effects); i < all; i++)
            frame_apply(&frame, convention, effects[i]);
        if (frame_is_chained(&frame, convention))
            return true;
        offset += insn.size;
    }
    return false;
}

bool function_has_frame_pointer(struct decoder *decoder, struct body body)
{
    const struct listing *listing = &decoder->listing;
    return !listing_read(decoder, body) && listing->reached &&
           (listing->traits & TRAIT_LINKS || lives_in_borrowed_frame(listing)) &&
           derive(decoder, 0, NULL) == FRAME_POINTER;
}

int function_unwind(struct decoder *decoder, struct body body, size_t part, struct bytes *rules)
{
    if (!decoder)
        return FRAME_UNKNOWN;
    struct listing *listing = &decoder->listing;
    if (listing_read(decoder, body))
        return -ENOMEM;
    if (!listing->reached || part >= listing->part_count)
        return FRAME_UNKNOWN;
    struct rules writer = rules_start(&decoder->isa->convention, rules);
    int kind = derive(decoder, part, &writer);
    if (kind > FRAME_UNKNOWN && listing->parts[part].size < body.parts[part].size)
        rules_add(&writer, listing->parts[part].size, NULL);
    return writer.error ? writer.error : kind < 0 && kind != -ENOMEM ? FRAME_UNKNOWN : kind;
}
