/* Interprets instructions' effects on a frame.
 * Whatever it cannot follow becomes UNKNOWN. */
#include "frame.h"

/* Larger than any thread's stack is by default; keeps the sums from overflowing. */
enum { LARGEST_FRAME = 1 << 28, WORD = 8 };

static int32_t shifted(int32_t value, int64_t amount)
{
    int64_t sum = value + amount;
    return value == UNKNOWN || sum <= -LARGEST_FRAME || sum >= LARGEST_FRAME ? UNKNOWN : sum;
}

static unsigned kept_register(const struct convention *convention, unsigned which)
{
    return which == KEPT_FRAME_POINTER ? convention->frame_pointer : convention->return_column;
}

static int64_t frame_registers(const struct convention *convention)
{
    return INT64_C(1) << convention->stack_pointer | INT64_C(1) << convention->frame_pointer |
           INT64_C(1) << convention->return_column;
}

struct frame frame_at_entry(const struct convention *convention)
{
    int32_t pushed = convention->call_pushes;
    return (struct frame){
        .stack = pushed,
        .anchor = UNKNOWN,
        .spill = UNKNOWN,
        .kept = {{UNKNOWN, true}, {pushed ? pushed : UNKNOWN, !pushed}},
    };
}

struct frame frame_in_chain(const struct convention *convention)
{
    return (struct frame){
        .stack = UNKNOWN,
        .anchor = 2 * WORD,
        .anchor_register = convention->frame_pointer,
        .spill = UNKNOWN,
        .kept = {{2 * WORD, false}, {WORD, false}},
    };
}

int32_t frame_depth_of(const struct frame *frame, const struct convention *convention, unsigned reg)
{
    if (reg == convention->stack_pointer)
        return frame->stack;
    return (int32_t)reg == frame->anchor_register ? frame->anchor : UNKNOWN;
}

bool frame_is_chained(const struct frame *frame, const struct convention *convention)
{
    int32_t depth = frame_depth_of(frame, convention, convention->frame_pointer);
    return depth != UNKNOWN && frame->kept[KEPT_FRAME_POINTER].below_cfa == depth &&
           frame->kept[KEPT_RETURN_ADDRESS].below_cfa == depth - WORD;
}

static void set_anchor(struct frame *frame, unsigned reg, int32_t depth)
{
    frame->anchor = depth;
    frame->anchor_register = depth == UNKNOWN ? 0 : reg;
}

static void set_spill(struct frame *frame, int32_t at, int32_t depth)
{
    frame->spill = at == UNKNOWN ? UNKNOWN : depth;
    frame->spill_at = frame->spill == UNKNOWN ? 0 : at;
}

static void set_stack(struct frame *frame, int32_t depth)
{
    /* What the stack pointer has risen past is no longer safe from signals. */
    bool rises = depth != UNKNOWN && (frame->stack == UNKNOWN || depth < frame->stack);
    for (unsigned i = 0; rises && i < KEPT_COUNT; i++)
        if (frame->kept[i].below_cfa > depth)
            frame->kept[i].below_cfa = UNKNOWN;
    frame->stack = depth;
}

/* `reg` now points `depth` below the CFA, or holds who knows what. */
static void assign(struct frame *frame, const struct convention *convention, unsigned reg, int32_t depth)
{
    if (reg == convention->stack_pointer) {
        set_stack(frame, depth);
        set_spill(frame, UNKNOWN, UNKNOWN);
        return;
    }
    for (unsigned i = 0; i < KEPT_COUNT; i++)
        if (reg == kept_register(convention, i))
            frame->kept[i].in_register = false;
    /* The frame pointer is the best anchor; failing that, the last copy made while the depth was known. */
    bool is_better = frame->anchor == UNKNOWN || reg == convention->frame_pointer ||
                     (frame->anchor_register != convention->frame_pointer && frame->stack != UNKNOWN);
    if ((int32_t)reg == frame->anchor_register || (depth != UNKNOWN && is_better))
        set_anchor(frame, reg, depth);
}

static void move(struct frame *frame, const struct convention *convention, struct effect effect)
{
    int32_t depth = shifted(frame_depth_of(frame, convention, effect.base), -effect.amount);
    if (effect.reg != convention->stack_pointer || effect.base != effect.reg) {
        /* The address of a local is not worth following. */
        bool is_anchor = !effect.amount || frame_registers(convention) >> effect.reg & 1;
        assign(frame, convention, effect.reg, is_anchor ? depth : UNKNOWN);
        return;
    }
    set_stack(frame, depth);
    set_spill(frame, shifted(frame->spill_at, -effect.amount), frame->spill);
}

static void store(struct frame *frame, const struct convention *convention, struct effect effect)
{
    int32_t place = shifted(frame_depth_of(frame, convention, effect.base), -effect.amount);
    for (unsigned i = 0; place != UNKNOWN && i < KEPT_COUNT; i++) {
        struct kept *kept = &frame->kept[i];
        if (effect.reg == kept_register(convention, i) && kept->in_register && kept->below_cfa == UNKNOWN &&
            place > 0)
            kept->below_cfa = place;
    }
    int32_t depth = frame_depth_of(frame, convention, effect.reg);
    if (effect.base != convention->stack_pointer || frame->stack != UNKNOWN || depth == UNKNOWN)
        return;
    if (frame_is_chained(frame, convention)) {
        frame->has_copy = true;
    } else {
        set_spill(frame, shifted(0, effect.amount), depth);
        set_anchor(frame, 0, UNKNOWN);
    }
}

static void load(struct frame *frame, const struct convention *convention, struct effect effect)
{
    /* An epilogue: where it takes the frame pointer from tells where the stack pointer is. */
    if (effect.reg == convention->frame_pointer && effect.base == convention->stack_pointer &&
        frame->stack == UNKNOWN && frame_is_chained(frame, convention) && !frame->has_copy)
        frame->stack = shifted(frame->anchor, effect.amount);
    int32_t place = shifted(frame_depth_of(frame, convention, effect.base), -effect.amount);
    bool is_spill = effect.base == convention->stack_pointer && effect.amount == frame->spill_at;
    assign(frame, convention, effect.reg, is_spill ? frame->spill : UNKNOWN);
    for (unsigned i = 0; place != UNKNOWN && i < KEPT_COUNT; i++)
        if (effect.reg == kept_register(convention, i) && frame->kept[i].below_cfa == place)
            frame->kept[i].in_register = true;
}

void frame_apply(struct frame *frame, const struct convention *convention, struct effect effect)
{
    switch (effect.kind) {
    case EFFECT_MOVE:
        move(frame, convention, effect);
        break;
    case EFFECT_STORE:
        store(frame, convention, effect);
        break;
    case EFFECT_LOAD:
        load(frame, convention, effect);
        break;
    case EFFECT_CLOBBER:
        effect.amount &= frame_registers(convention) | INT64_C(1) << frame->anchor_register;
        for (uint64_t left = effect.amount; left; left &= left - 1)
            assign(frame, convention, __builtin_ctzll(left), UNKNOWN);
        break;
    case EFFECT_SIGN:
        frame->is_signed = !frame->is_signed;
        break;
    }
}

bool frame_settle(struct frame *frame, const struct convention *convention)
{
    if (!frame_is_chained(frame, convention))
        return false;
    frame->stack = UNKNOWN;
    frame->kept[KEPT_RETURN_ADDRESS].in_register = false;
    set_spill(frame, UNKNOWN, UNKNOWN);
    return true;
}

struct frame frame_meet(const struct frame *first, const struct frame *b)
{
    struct frame a = *first;
    if (a.stack != b->stack)
        a.stack = UNKNOWN;
    if (a.anchor != b->anchor || a.anchor_register != b->anchor_register)
        set_anchor(&a, 0, UNKNOWN);
    if (a.spill != b->spill || a.spill_at != b->spill_at)
        set_spill(&a, UNKNOWN, UNKNOWN);
    for (unsigned i = 0; i < KEPT_COUNT; i++) {
        if (a.kept[i].below_cfa != b->kept[i].below_cfa)
            a.kept[i].below_cfa = UNKNOWN;
        a.kept[i].in_register &= b->kept[i].in_register;
    }
    a.has_copy |= b->has_copy;
    if (a.is_signed != b->is_signed)
        a.kept[KEPT_RETURN_ADDRESS] = (struct kept){UNKNOWN, false};
    return a;
}

unsigned traits_of_effects(const struct convention *convention, const struct effect *effects, size_t count)
{
    uint64_t written = 0, copied = 0, frame_pointer = UINT64_C(1) << convention->frame_pointer;
    uint64_t stack_pointer = UINT64_C(1) << convention->stack_pointer;
    bool links = false;
    for (const struct effect *effect = effects; effect < effects + count; effect++) {
        links |= effect->kind == EFFECT_MOVE && (UINT64_C(1) << effect->reg | UINT64_C(1) << effect->base) ==
                                                    (stack_pointer | frame_pointer);
        if (effect->kind == EFFECT_CLOBBER)
            written |= effect->amount;
        else if (effect->kind == EFFECT_SIGN)
            written |= UINT64_C(1) << convention->return_column;
        else if (effect->kind == EFFECT_STORE)
            copied |= UINT64_C(1) << effect->reg;
        else
            written |= UINT64_C(1) << effect->reg;
        if (effect->kind == EFFECT_MOVE && effect->base == convention->stack_pointer && !effect->amount)
            copied |= UINT64_C(1) << effect->base;
    }
    uint64_t used = written | copied;
    return (used & stack_pointer ? TRAIT_STACK : 0) |
           (used & frame_registers(convention) & ~stack_pointer ? TRAIT_FRAME : 0) |
           (written & frame_pointer ? TRAIT_SETS_FRAME_POINTER : 0) | (links ? TRAIT_LINKS : 0);
}
