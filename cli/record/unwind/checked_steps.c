/* docs/unwinding.md has the reasons for each check. */
#include "cli/record/unwind/checked_steps.h"

#include "cli/record/unwind/calls.h"
#include "cli/record/unwind/jit_code.h"

/* A dead frame's chain joins the live one within a few links, but a wrong frame pointer may show late. */
enum { MOST_LINKS = 24 };

bool step_by_record(struct stack_walk *walk)
{
    stack_walk_undo_step(walk);
    return stack_walk_believes(walk, frame_step_by_pointer(&walk->frame), CODE_KNOWN);
}

static bool is_signal_frame(struct stack_walk *walk)
{
    const struct cfi_rule *rule = walk->place.is_native ? frame_rule(&walk->place) : NULL;
    return rule && rule->is_signal;
}

static bool can_be_caller(struct stack_walk *walk)
{
    struct call call = call_examine(&walk->place, walk->frame.address);
    /* A call to generated code may have been patched since it was recorded, and so may its callee. */
    return call.fit > CALL_ELSEWHERE || (call.fit == CALL_ELSEWHERE && !call.has_native_callee) ||
           (call.dispatch && !walk->frame.is_native) || is_signal_frame(walk);
}

/* A compiler's code is returned to behind a call. Generated code may push a return address by itself. */
static bool returns_by(struct stack_walk *walk, const struct cfi_rule *rule, bool needs_call)
{
    stack_walk_undo_step(walk);
    if (!stack_walk_believes(walk, cfi_rule_apply(rule, &walk->frame), CODE_KNOWN))
        return false;
    if (!needs_call && !walk->place.is_native)
        return true;
    if (!can_be_caller(walk))
        return false;
    call_note_frame(&walk->place, stack_walk_frame_size(walk));
    return true;
}

/* The frame is that of the native code at `target`. If that is a function's entry, the jump is a tail call.
 */
static enum frame_step jump_by(struct stack_walk *walk, const struct exit_rule *exit)
{
    struct machine_frame *frame = &walk->frame;
    stack_walk_undo_step(walk);
    if (cfi_rule_apply(exit->rule, frame) != STEP_CALLER)
        return STEP_PASS;
    frame->caller[REGISTER_PC] = exit->target;
    if (!stack_walk_believes(walk, STEP_RESUMED, CODE_KNOWN) || !walk->place.is_native)
        return STEP_PASS;
    struct stack_walk callee = *walk;
    stack_walk_advance(&callee, STEP_RESUMED);
    const struct cfi_rule *rule = frame_rule(&callee.frame);
    if (!rule)
        return STEP_PASS;
    enum frame_step step = STEP_RESUMED;
    if (cfi_rule_is_frameless(rule)) {
        step = cfi_rule_apply(rule, &callee.frame);
        memcpy(frame->caller, callee.frame.caller, sizeof frame->caller);
        return stack_walk_believes(walk, step, CODE_KNOWN) && can_be_caller(walk) ? step : STEP_PASS;
    }
    bool rises = frame->caller[REGISTER_SP] >= frame->registers[REGISTER_SP];
    return rises && step_verdict(walk, step) == VERDICT_BORNE_OUT ? step : STEP_PASS;
}

static struct code generated_code_at(void *process, uint64_t address)
{
    struct machine_frame place = {.address = address};
    process_locate(process, &place);
    return place.code && !place.is_native ? generated_function_bytes(place.code) : (struct code){0};
}

static const struct exit_rules *exits_of(const struct machine_frame *frame)
{
    struct frame_memo *memo = generated_function_memo(frame->code, frame->address);
    if (!memo->has_exits) {
        /* From the call on, since its callee may pop arguments. */
        uint64_t start =
            frame->registers[REGISTER_PC] - (frame->is_interrupted ? 0 : call_before(frame).size);
        memo->exits = generated_function_exits(
            frame->code, (struct code_source){frame->process, .at = generated_code_at}, start);
    }
    memo->has_exits = true;
    return &memo->exits;
}

static enum frame_step step_by_return(struct stack_walk *walk)
{
    if (!walk->frame.code)
        return STEP_PASS;
    const struct cfi_rule *rule = frame_rule(&walk->frame);
    if (rule && returns_by(walk, rule, false))
        return rule->is_signal ? STEP_RESUMED : STEP_CALLER;
    /* Any other caller that the copy has lies in the frame, and is dead. */
    if (walk->ran_off_copy)
        return STEP_TRUNCATED;
    const struct exit_rules *exits = exits_of(&walk->frame);
    for (size_t i = 0; i < exits->count; i++)
        if (exits->items[i].kind == EXIT_RETURN && returns_by(walk, exits->items[i].rule, true))
            return STEP_CALLER;
    return STEP_PASS;
}

enum frame_step step_by_code(struct stack_walk *walk)
{
    enum frame_step step = step_by_return(walk);
    if (step != STEP_PASS || !walk->frame.code)
        return step;
    const struct exit_rules *exits = exits_of(&walk->frame);
    for (size_t i = 0; i < exits->count && step == STEP_PASS; i++)
        step = exits->items[i].kind == EXIT_JUMP ? jump_by(walk, &exits->items[i]) : STEP_PASS;
    return step;
}

uint64_t lowest_return_slot(struct stack_walk *walk)
{
    struct machine_frame *frame = &walk->frame;
    uint64_t lowest = UINT64_MAX, start = frame->registers[REGISTER_SP];
    const struct exit_rules *exits = frame->code && !frame->is_native ? exits_of(frame) : NULL;
    for (size_t i = 0; exits && i < exits->count; i++)
        if (exits->items[i].kind == EXIT_DISPATCH &&
            cfi_rule_apply(exits->items[i].rule, frame) == STEP_CALLER)
            lowest = MIN(lowest, frame->caller[REGISTER_SP]);
    return lowest > start && range_holds(code_range(frame->sample->stack), lowest) ? lowest : start;
}

/* A dead chain of calls ends at the very slot of the live one. Where that call is indirect, it fits both. */
static bool looks_dead(struct stack_walk *trial, uint64_t start)
{
    return trial->frame.caller[REGISTER_SP] - start <= LARGEST_SEARCHED_FRAME &&
           call_has_direct_twin(&trial->place, &trial->frame);
}

/* These two return VERDICT_BORNE_OUT for a step that holds, and VERDICT_UNPROVEN where nothing tells. */
static enum verdict check_generated(struct stack_walk *trial)
{
    enum frame_step step = step_by_return(trial);
    if (step != STEP_PASS)
        return step == STEP_CALLER ? VERDICT_BORNE_OUT : VERDICT_UNPROVEN;
    /* Neither a rule nor an exit alone is always right. */
    const struct cfi_rule *rule = trial->frame.code ? frame_rule(&trial->frame) : NULL;
    const struct exit_rules *exits = rule && !rule->is_outermost ? exits_of(&trial->frame) : NULL;
    stack_walk_undo_step(trial);
    bool agree = exits && exits->count && exits->items->kind == EXIT_RETURN &&
                 rule->cfa.base == REGISTER_SP && exits->items->rule->cfa.base == REGISTER_SP &&
                 rule->cfa.offset == exits->items->rule->cfa.offset;
    return agree && stack_walk_locate_caller(trial, cfi_rule_apply(rule, &trial->frame)) != CODE_POSSIBLE
               ? VERDICT_REFUTED
               : VERDICT_UNPROVEN;
}

static enum verdict check_native(struct stack_walk *trial)
{
    const struct cfi_rule *rule = frame_rule(&trial->frame);
    if (!rule)
        return step_by_record(trial) && can_be_caller(trial) ? VERDICT_BORNE_OUT : VERDICT_UNPROVEN;
    enum frame_step step = cfi_rule_apply(rule, &trial->frame);
    if (step == STEP_OUTERMOST || step == STEP_RESUMED || trial->ran_off_copy)
        return VERDICT_UNPROVEN;
    if (!stack_walk_believes(trial, step, CODE_POSSIBLE))
        return VERDICT_REFUTED;
    if (can_be_caller(trial))
        return VERDICT_BORNE_OUT;
    return trial->place.is_native || call_before(&trial->place).size ? VERDICT_REFUTED : VERDICT_UNPROVEN;
}

enum verdict step_verdict(const struct stack_walk *walk, enum frame_step step)
{
    struct stack_walk trial = *walk;
    for (int links = 0; links < MOST_LINKS; links++) {
        stack_walk_advance(&trial, links ? STEP_CALLER : step);
        enum verdict verdict = trial.frame.is_native ? check_native(&trial) : check_generated(&trial);
        if (verdict == VERDICT_UNPROVEN)
            return links ? VERDICT_BORNE_OUT : verdict;
        if (verdict == VERDICT_REFUTED || looks_dead(&trial, walk->frame.registers[REGISTER_SP]))
            return VERDICT_REFUTED;
    }
    return VERDICT_BORNE_OUT;
}
