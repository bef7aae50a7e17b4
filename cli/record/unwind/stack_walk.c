/* The services that frames.h promises for one frame, and the move to its caller. */
#include "cli/record/unwind/stack_walk.h"

/* Above these bits, AArch64 signs its return addresses. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

/* A read this far above the copy was meant for the same stack. It is Linux's usual limit for one. */
enum { STACK_REACH = 8 << 20 };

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

enum code_evidence stack_walk_locate_caller(struct stack_walk *walk, enum frame_step step)
{
    struct machine_frame *frame = &walk->frame;
    /* A call may be the last instruction of its function. */
    walk->place.process = frame->process;
    walk->place.address = (frame->caller[REGISTER_PC] &= ADDRESS_MASK) - (step == STEP_CALLER);
    return process_locate(frame->process, &walk->place);
}

bool stack_walk_believes(struct stack_walk *walk, enum frame_step step, enum code_evidence needed)
{
    const struct machine_frame *frame = &walk->frame;
    uint64_t from = frame->registers[REGISTER_SP], to = frame->caller[REGISTER_SP];
    struct range other = code_range(frame->sample->other_stack);
    /* Only an interrupted frame can be empty. */
    bool rises = step == STEP_RESUMED || to > from || (to == from && frame->is_interrupted) ||
                 (range_holds(other, to) && !range_holds(other, from));
    return (step == STEP_CALLER || step == STEP_RESUMED) && rises &&
           stack_walk_locate_caller(walk, step) >= needed;
}

void stack_walk_advance(struct stack_walk *walk, enum frame_step step)
{
    struct machine_frame *frame = &walk->frame;
    memcpy(frame->registers, frame->caller, sizeof frame->registers);
    frame->depth++;
    frame->is_interrupted = step == STEP_RESUMED;
    frame->address = walk->place.address;
    frame->code = walk->place.code;
    frame->file = walk->place.file;
    frame->file_offset = walk->place.file_offset;
    frame->is_native = walk->place.is_native;
    walk->has_emitted = walk->ran_off_copy = frame->is_plumbing = false;
}
