/* Each frame is offered to the runtimes. Unless one steps, the step is by a rule where there is one, and
 * otherwise by the frame pointer. */
#include "cli/record/unwind/unwinder.h"

/* Above these bits, AArch64 signs its return addresses. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

/* A read this far above the copy was meant for the same stack. It is Linux's usual limit for one. */
enum { STACK_REACH = 8 << 20 };

struct stack_walk {
    struct machine_frame frame; /* first, since the services get its address */
    struct unwound_stack *stack;
    bool has_emitted, ran_off_copy; /* in this frame */
};

void frame_emit(struct machine_frame *frame, struct source_frame source)
{
    struct stack_walk *walk = (struct stack_walk *)frame;
    struct unwound_stack *stack = walk->stack;
    walk->has_emitted = true;
    if (stack->count == DEEPEST_STACK) {
        stack->is_truncated = true;
        return;
    }
    /* Readers take 1 off each address but the innermost. */
    source.address = frame->registers[REGISTER_PC] + (frame->depth && frame->is_interrupted);
    stack->stack_pointers[stack->count] = frame->registers[REGISTER_SP];
    stack->frames[stack->count++] = source;
}

static bool read_copy(const struct code *copy, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - copy->address;
    if (copy->size < sizeof *word || offset > copy->size - sizeof *word)
        return false;
    memcpy(word, copy->bytes + offset, sizeof *word);
    return true;
}

bool frame_read(struct machine_frame *frame, uint64_t address, uint64_t *word)
{
    const struct thread_sample *sample = frame->sample;
    if (read_copy(&sample->stack, address, word) || read_copy(&sample->other_stack, address, word))
        return true;
    if (address - sample->stack.address < STACK_REACH && !sample->has_stack_top)
        ((struct stack_walk *)frame)->ran_off_copy = true;
    return false;
}

enum frame_step frame_step_by_rules(struct machine_frame *frame)
{
    const struct cfi_rule *rule = frame_rule(frame);
    return rule ? cfi_rule_apply(rule, frame) : STEP_TRUNCATED;
}

enum frame_step frame_try_rules(const struct machine_frame *frame, const uint64_t *registers,
                                uint64_t *caller)
{
    struct stack_walk trial = {.frame = {.process = frame->process,
                                         .sample = frame->sample,
                                         .is_interrupted = true,
                                         .address = registers[REGISTER_PC]}};
    memcpy(trial.frame.registers, registers, sizeof trial.frame.registers);
    memcpy(trial.frame.caller, registers, sizeof trial.frame.caller);
    process_locate(frame->process, &trial.frame);
    enum frame_step step = frame_step_by_rules(&trial.frame);
    memcpy(caller, trial.frame.caller, sizeof trial.frame.caller);
    caller[REGISTER_PC] &= ADDRESS_MASK;
    return step;
}

enum frame_step frame_step_by_pointer(struct machine_frame *frame)
{
    uint64_t record = frame->registers[REGISTER_FP], link, return_address;
    if (!record)
        return STEP_OUTERMOST;
    if (record % sizeof record || record < frame->registers[REGISTER_SP] ||
        !frame_read(frame, record + sizeof record, &return_address) || !frame_read(frame, record, &link))
        return STEP_TRUNCATED;
    frame->caller[REGISTER_PC] = return_address;
    frame->caller[REGISTER_FP] = link;
    frame->caller[REGISTER_SP] = record + 2 * sizeof record;
    return STEP_CALLER;
}

/* Locates the caller that a step has set. */
static enum code_evidence locate_caller(struct machine_frame *frame, enum frame_step step,
                                        struct machine_frame *place)
{
    /* A call may be the last instruction of its function. */
    place->address = (frame->caller[REGISTER_PC] &= ADDRESS_MASK) - (step == STEP_CALLER);
    return process_locate(frame->process, place);
}

static bool is_believable(struct machine_frame *frame, enum frame_step step, enum code_evidence needed,
                          struct machine_frame *place)
{
    uint64_t from = frame->registers[REGISTER_SP], to = frame->caller[REGISTER_SP];
    struct range other = code_range(frame->sample->other_stack);
    /* Only an interrupted frame can be empty. */
    bool rises = step == STEP_RESUMED || to > from || (to == from && frame->is_interrupted) ||
                 (range_holds(other, to) && !range_holds(other, from));
    return (step == STEP_CALLER || step == STEP_RESUMED) && rises &&
           locate_caller(frame, step, place) >= needed;
}

/* Returns STEP_PASS where the trail is lost, with no sign that there is more. */
static enum frame_step step_by_default(struct stack_walk *walk, struct machine_frame *place)
{
    struct machine_frame *frame = &walk->frame;
    const struct cfi_rule *rule = frame_rule(frame);
    enum frame_step step = rule ? cfi_rule_apply(rule, frame) : STEP_PASS;
    /* Derived rules also end the stack where they are unsure. */
    if (step == STEP_OUTERMOST)
        return frame->code ? STEP_PASS : step;
    if (step == STEP_CALLER && !frame->caller[REGISTER_PC])
        return STEP_OUTERMOST;
    if (is_believable(frame, step, frame->is_native ? CODE_POSSIBLE : CODE_KNOWN, place))
        return step;
    /* The frame pointer would lead past the caller that the rule could not reach. */
    if (step == STEP_TRUNCATED && (walk->ran_off_copy || !frame->code))
        return step;
    memcpy(frame->caller, frame->registers, sizeof frame->caller);
    step = frame_step_by_pointer(frame);
    if (is_believable(frame, step, CODE_KNOWN, place))
        return step;
    return walk->ran_off_copy ? STEP_TRUNCATED : STEP_PASS;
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
    struct machine_frame *frame = &walk->frame, place;
    walk->has_emitted = walk->ran_off_copy = frame->is_plumbing = false;
    enum frame_step step = ask_runtimes(runtimes, frame);
    if (!walk->has_emitted)
        frame_emit(frame, (struct source_frame){.is_plumbing = frame->is_plumbing});
    if (step == STEP_DEFAULT) {
        if (runtimes->count)
            memcpy(frame->caller, frame->registers, sizeof frame->caller);
        step = step_by_default(walk, &place);
        /* A signal handler returns to the very start of a function that never called it. */
        if (step == STEP_RESUMED && !frame->is_interrupted)
            walk->stack->frames[walk->stack->count - 1].address++;
    } else if (step == STEP_CALLER || step == STEP_RESUMED) {
        locate_caller(frame, step, &place);
    }
    if (step != STEP_CALLER && step != STEP_RESUMED)
        return step;
    memcpy(frame->registers, frame->caller, sizeof frame->registers);
    frame->depth++;
    frame->is_interrupted = step == STEP_RESUMED;
    frame->address = place.address;
    frame->code = place.code;
    frame->file = place.file;
    frame->file_offset = place.file_offset;
    frame->is_native = place.is_native;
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
