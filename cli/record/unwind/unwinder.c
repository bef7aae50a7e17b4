/* Each frame is offered to the runtimes. Unless one steps, the step is by a rule or the code's way out, then
 * by the frame pointer or a search of the stack. */
#include "cli/record/unwind/unwinder.h"

#include "cli/record/unwind/checked_steps.h"
#include "cli/record/unwind/stack_search.h"

static struct source_frame *last_frame(const struct stack_walk *walk)
{
    return &walk->stack->frames[walk->stack->count - 1];
}

static enum frame_step step_by_search(struct stack_walk *walk)
{
    struct search_result found = stack_search(walk);
    last_frame(walk)->has_guessed_caller |= found.is_guess;
    return found.step == STEP_PASS && walk->ran_off_copy ? STEP_TRUNCATED : found.step;
}

/* This and the next return STEP_PASS where the trail is lost, with no sign that there is more. */
static enum frame_step step_from_generated(struct stack_walk *walk)
{
    enum frame_step step = step_by_code(walk);
    return step == STEP_PASS ? step_by_search(walk) : step;
}

static enum frame_step step_from_native(struct stack_walk *walk)
{
    struct machine_frame *frame = &walk->frame;
    const struct cfi_rule *rule = frame_rule(frame);
    if (!rule)
        return step_by_record(walk) ? STEP_CALLER : walk->ran_off_copy ? STEP_TRUNCATED : STEP_PASS;
    enum frame_step step = cfi_rule_apply(rule, frame);
    if (step == STEP_OUTERMOST || step == STEP_TRUNCATED)
        return step;
    if (step == STEP_CALLER && !frame->caller[REGISTER_PC])
        return STEP_OUTERMOST;
    /* An interpreter in assembly may have one rule for all of its code, which is wrong for its helpers. */
    if (!stack_walk_believes(walk, step, CODE_POSSIBLE))
        return step_by_search(walk);
    /* A signal handler returns to the very start of a function that never called it. */
    last_frame(walk)->address += step == STEP_RESUMED && !frame->is_interrupted;
    return step;
}

static enum frame_step ask_runtimes(const struct attached_runtimes *runtimes, struct machine_frame *frame)
{
    vec_each (runtime, runtimes) {
        enum frame_step step = runtime->part->frame ? runtime->part->frame(runtime->state, frame) : STEP_PASS;
        if (step != STEP_PASS)
            return step;
    }
    return STEP_DEFAULT;
}

/* Emits the frame at hand, and moves on to its caller if it can. */
static enum frame_step take_frame(struct stack_walk *walk, const struct attached_runtimes *runtimes)
{
    struct machine_frame *frame = &walk->frame;
    enum frame_step step = ask_runtimes(runtimes, frame);
    if (!walk->has_emitted)
        frame_emit(frame, (struct source_frame){.is_plumbing = frame->is_plumbing});
    if (step == STEP_DEFAULT) {
        if (runtimes->count)
            stack_walk_undo_step(walk);
        step = frame->is_native ? step_from_native(walk) : step_from_generated(walk);
    } else if (step == STEP_CALLER || step == STEP_RESUMED) {
        stack_walk_locate_caller(walk, step);
    }
    if (step == STEP_CALLER || step == STEP_RESUMED)
        stack_walk_advance(walk, step);
    return step;
}

void unwind_sample(struct recorded_process *process, const struct thread_sample *sample,
                   struct unwound_stack *stack)
{
    const struct attached_runtimes *runtimes = process_advance(process, sample->stamp);
    struct stack_walk walk = {{.process = process,
                               .sample = sample,
                               .is_interrupted = true,
                               .address = sample->registers[REGISTER_PC]},
                              .stack = stack};
    memcpy(walk.frame.registers, sample->registers, sizeof sample->registers);
    memcpy(walk.frame.caller, sample->registers, sizeof sample->registers);
    process_locate(process, &walk.frame);
    stack->count = 0;
    stack->is_truncated = false;
    enum frame_step step;
    do
        step = take_frame(&walk, runtimes);
    while ((step == STEP_CALLER || step == STEP_RESUMED) && !stack->is_truncated);
    stack->is_truncated |= step == STEP_TRUNCATED;
    stack->is_complete = step == STEP_OUTERMOST && !stack->is_truncated;
    vec_each (runtime, runtimes)
        if (runtime->part->finish)
            runtime->part->finish(runtime->state, sample, stack);
    /* A thread starts in native code, which may not say so. A walker's frames stand in for the missing ones.
     */
    stack->is_truncated |= step == STEP_PASS && !walk.frame.is_native && !sample->walked.size;
}
