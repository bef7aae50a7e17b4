/* A work-list pass over a listing. Where paths meet, only what holds on all of them is kept.
 * A frame can lose each of its few facts once, so the work is linear in the steps. */
#include "trace.h"

/* Steps visited for each step listed. It bounds the work on bytes that make many islands fail. */
enum { MOST_PASSES = 16 };

struct spread {
    struct trace *trace;
    const struct convention *convention;
    struct frame_evidence *evidence;
    uint32_t first_frame; /* lower ones belong to earlier spreads */
    int error;
};

int trace_reset(struct trace *trace)
{
    const struct listing *listing = trace->listing;
    size_t steps = listing->steps.count + 1;
    if (trace->frame_of.capacity > 2 * listing->steps.capacity)
        trace_free(trace);
    trace->frames.count = trace->frame_of.count = trace->entered.count = 0;
    if (vec_reserve(&trace->frame_of, steps) || vec_reserve(&trace->entered, steps) ||
        vec_push(&trace->frames, (struct frame){0}))
        return -ENOMEM;
    memset(trace->frame_of.items, NO_FRAME, steps * sizeof *trace->frame_of.items);
    trace->budget = MOST_PASSES * steps;
    return 0;
}

void trace_undo(struct trace *trace)
{
    vec_each (number, &trace->entered)
        trace->frame_of.items[*number] = NO_FRAME;
    trace->entered.count = 0;
}

void trace_free(struct trace *trace)
{
    vec_free(&trace->frames);
    vec_free(&trace->frame_of);
    vec_free(&trace->pending);
    vec_free(&trace->after_calls);
    vec_free(&trace->entered);
}

/* Returns the index of `frame`: `like`, if that is the same. */
static uint32_t keep(struct spread *spread, const struct frame *frame, uint32_t like)
{
    struct trace *trace = spread->trace;
    if (like != NO_FRAME && !memcmp(frame, &trace->frames.items[like], sizeof *frame))
        return like;
    if (vec_push(&trace->frames, *frame)) {
        spread->error = -ENOMEM;
        return like;
    }
    if (!spread->evidence->chained && frame_is_chained(frame, spread->convention))
        spread->evidence->chained = trace->frames.count - 1;
    spread->evidence->saves_frame_pointer |= frame->kept[KEPT_FRAME_POINTER].below_cfa != UNKNOWN;
    return trace->frames.count - 1;
}

static void note_effect(struct spread *spread, const struct frame *frame, struct effect effect)
{
    const struct convention *convention = spread->convention;
    struct frame_evidence *evidence = spread->evidence;

    if (effect.kind == EFFECT_MOVE && effect.reg == convention->stack_pointer &&
        effect.base == convention->frame_pointer && frame_depth_of(frame, convention, effect.base) == UNKNOWN)
        evidence->leaves_chain = true;
    if (effect.kind == EFFECT_LOAD && effect.reg == convention->frame_pointer &&
        effect.base == convention->stack_pointer && frame->stack != UNKNOWN)
        evidence->restore_depth = frame->stack - effect.amount;
}

static void note_return(struct spread *spread, const struct frame *frame)
{
    struct frame_evidence *evidence = spread->evidence;
    if (frame->stack == spread->convention->call_pushes)
        evidence->balanced++;
    else if (frame->stack != UNKNOWN)
        evidence->return_depth =
            !evidence->unbalanced++ || evidence->return_depth == frame->stack ? frame->stack : UNKNOWN;
}

/* Returns the frame after `step`. */
static uint32_t execute(struct spread *spread, const struct step *step, uint32_t before)
{
    const struct convention *convention = spread->convention;
    struct frame frame = spread->trace->frames.items[before];
    struct effect effects[MOST_EFFECTS];
    size_t count = 0, offset;
    if (insn_is_call(step->insn)) {
        spread->evidence->calls_unchained = true;
        spread->evidence->inner = before;
        effects[count++] = (struct effect){.kind = EFFECT_CLOBBER, .amount = convention->call_clobbers};
    } else if (step->insn.flow == FLOW_RETURN) {
        note_return(spread, &frame);
    } else if (step->insn.flow == FLOW_INDIRECT_JUMP) {
        if (frame.stack != convention->call_pushes || !spread->evidence->inner)
            spread->evidence->inner = before;
    } else if (step->insn.flow == FLOW_NEXT) {
        const struct code *part = listing_locate(spread->trace->listing, step->position, &offset);
        struct decode_cache *cache = spread->trace->listing->cache;
        count = cache->isa->effects(cache, part, offset, effects);
    }
    for (size_t i = 0; i < count; i++) {
        note_effect(spread, &frame, effects[i]);
        frame_apply(&frame, convention, effects[i]);
    }
    if (frame_settle(&frame, convention) && spread->evidence->chained)
        before = spread->evidence->chained; /* most likely the same */
    return keep(spread, &frame, before);
}

/* Which steps can change a frame: those with one of these traits, or flows from this one up. */
struct concern {
    uint16_t traits;
    uint8_t flow;
};

static struct concern concern_of(const struct spread *spread, uint32_t index)
{
    const struct frame *frame = &spread->trace->frames.items[index];
    if (frame_is_chained(frame, spread->convention))
        return (struct concern){TRAIT_FRAME, FLOW_RETURN};
    bool has_odd_anchor =
        frame->anchor != UNKNOWN && frame->anchor_register != spread->convention->frame_pointer;
    return (struct concern){TRAIT_FRAME | TRAIT_STACK, has_odd_anchor ? FLOW_NEXT : FLOW_CALL};
}

/* Returns the frame to go on with, or NO_FRAME if the step has nothing new to learn. */
static uint32_t arrive(struct spread *spread, uint16_t number, uint32_t frame)
{
    struct trace *trace = spread->trace;
    uint32_t known = trace->frame_of.items[number];
    if (known == NO_FRAME) {
        trace->entered.items[trace->entered.count++] = number;
        return trace->frame_of.items[number] = frame;
    }
    if (known == frame)
        return NO_FRAME;
    const struct frame *old = &trace->frames.items[known], *new = &trace->frames.items[frame];
    if (known < spread->first_frame) {
        bool is_chained = frame_is_chained(old, spread->convention);
        bool agrees = is_chained ? frame_is_chained(new, spread->convention) : old->stack == new->stack;
        if (is_chained || old->stack != UNKNOWN)
            ++*(agrees ? &spread->evidence->agreements : &spread->evidence->conflicts);
        return NO_FRAME;
    }
    if (!memcmp(old, new, sizeof *old))
        return NO_FRAME;
    struct frame common = frame_meet(old, new);
    frame = keep(spread, &common, known);
    return frame == known ? NO_FRAME : (trace->frame_of.items[number] = frame);
}

static void defer(struct spread *spread, struct arrivals *list, uint16_t number, uint32_t frame)
{
    if (vec_push(list, (struct arrival){number, frame}))
        spread->error = -ENOMEM;
}

static void walk(struct spread *spread, struct arrival from)
{
    struct trace *trace = spread->trace;
    const struct step *steps = spread->trace->listing->steps.items;
    struct concern concern = concern_of(spread, from.frame);
    for (uint32_t number = from.step, frame = from.frame; number != NO_STEP; number = steps[number].next) {
        if (!trace->budget) {
            spread->error = -E2BIG;
            return;
        }
        trace->budget--;
        if ((frame = arrive(spread, number, frame)) == NO_FRAME)
            return;
        const struct step *step = &steps[number];
        if (step->traits & concern.traits || step->insn.flow >= concern.flow) {
            frame = execute(spread, step, frame);
            concern = concern_of(spread, frame);
        }
        if (step->branch != NO_STEP && trace->frame_of.items[step->branch] != frame)
            defer(spread, &trace->pending, step->branch, frame);
        /* What follows a call that never returns belongs to another path, so other ways there go first. */
        if (step->next != NO_STEP && steps[step->next].traits & TRAIT_JOIN && insn_is_call(step->insn)) {
            defer(spread, &trace->after_calls, step->next, frame);
            return;
        }
    }
}

/* After a call, a frame of another depth than the step already has is taken for no path at all. */
static bool is_a_path(const struct trace *trace, struct arrival arrival)
{
    uint32_t known = trace->frame_of.items[arrival.step];
    return known == NO_FRAME || trace->frames.items[known].stack == trace->frames.items[arrival.frame].stack;
}

int trace_spread(struct trace *trace, uint16_t step, struct frame frame, struct frame_evidence *out)
{
    struct spread spread = {trace, trace_convention(trace), out, trace->frames.count, 0};
    *out = (struct frame_evidence){.return_depth = UNKNOWN, .restore_depth = UNKNOWN};
    trace->entered.count = trace->pending.count = trace->after_calls.count = 0;
    defer(&spread, &trace->pending, step, keep(&spread, &frame, NO_FRAME));
    while (!spread.error && (trace->pending.count || trace->after_calls.count)) {
        struct arrivals *list = trace->pending.count ? &trace->pending : &trace->after_calls;
        struct arrival arrival = list->items[--list->count];
        if (list == &trace->pending || is_a_path(trace, arrival))
            walk(&spread, arrival);
    }
    return spread.error;
}
