/* A frame's unused slots hold return addresses of calls that are over. So the lowest one is taken whose call
 * can have led here, and whose own callers check out. */
#include "cli/record/unwind/stack_search.h"

#include "cli/record/unwind/calls.h"
#include "cli/record/unwind/checked_steps.h"
#include "cli/record/unwind/jit_code.h"
#include "os/machine.h"

enum {
    WORD = sizeof(uint64_t),
    /* A prologue saves the caller's frame pointer within this many words of the return address. */
    SAVED_REGISTERS = 12,
    /* After so many searches in a row have ended at the frame pointer's record, an address needs no more. */
    TRUSTED_HITS = 4,
    LOWEST_CODE = 1 << 16,
};

struct slot_trial {
    enum verdict verdict;
    enum frame_step step;
};

/* Tries the frame of the interpreter that the call led to. Its rule at `dispatch` says where that starts. */
static bool try_interpreter(struct stack_walk *walk, uint64_t slot, uint64_t dispatch)
{
    struct machine_frame *frame = &walk->frame;
    stack_walk_undo_step(walk);
    frame->caller[REGISTER_PC] = dispatch;
    stack_walk_locate_caller(walk, STEP_RESUMED);
    const struct cfi_rule *rule = frame_rule(&walk->place);
    if (!rule || rule->cfa.operations || rule->values->operations || rule->values->base != CFI_BASE_CFA)
        return false;
    uint64_t base = slot - rule->values->offset - rule->cfa.offset;
    frame->caller[rule->cfa.base] = base;
    return base >= frame->registers[REGISTER_SP] && step_verdict(walk, STEP_RESUMED) == VERDICT_BORNE_OUT;
}

/* The caller's frame pointer is still in its register, or else it is saved below the return address. */
static enum verdict try_frame_pointers(struct stack_walk *walk, uint64_t slot)
{
    struct machine_frame *frame = &walk->frame;
    enum verdict best = step_verdict(walk, STEP_CALLER);
    uint64_t lowest = MAX(frame->registers[REGISTER_SP], slot - (uint64_t)SAVED_REGISTERS * WORD), saved;
    for (uint64_t at = slot - WORD; best != VERDICT_BORNE_OUT && at >= lowest; at -= WORD) {
        if (!frame_read(frame, at, &saved) || saved <= slot ||
            !range_holds(code_range(frame->sample->stack), saved))
            continue;
        frame->caller[REGISTER_FP] = saved;
        best = MAX(best, step_verdict(walk, STEP_CALLER));
    }
    if (best != VERDICT_BORNE_OUT)
        frame->caller[REGISTER_FP] = frame->registers[REGISTER_FP];
    return best;
}

static bool return_to(struct stack_walk *walk, uint64_t slot, uint64_t address)
{
    stack_walk_undo_step(walk);
    walk->frame.caller[REGISTER_PC] = address;
    walk->frame.caller[REGISTER_SP] = slot + WORD;
    return stack_walk_believes(walk, STEP_CALLER, CODE_KNOWN);
}

/* Whether the frame's return address is at `slot`. A pointer to code that we cannot read is no match for the
 * frame pointer's record. */
static struct slot_trial try_slot(struct stack_walk *walk, uint64_t slot, bool has_record)
{
    struct machine_frame *frame = &walk->frame;
    uint64_t address;
    if (!frame_read(frame, slot, &address) || address < LOWEST_CODE ||
        range_holds(code_range(frame->sample->stack), address) || !return_to(walk, slot, address) ||
        (HOST_MACHINE == EM_X86_64 && frame->caller[REGISTER_PC] != address))
        return (struct slot_trial){VERDICT_REFUTED, STEP_PASS};
    struct call call = call_examine(&walk->place, frame->address);
    if (call.dispatch && !frame->is_native && try_interpreter(walk, slot, call.dispatch))
        return (struct slot_trial){VERDICT_BORNE_OUT, STEP_RESUMED};
    if (call.fit <= CALL_UNSEEN)
        return (struct slot_trial){
            call.fit == CALL_UNSEEN && !has_record ? VERDICT_UNPROVEN : VERDICT_REFUTED, STEP_PASS};
    return_to(walk, slot, address);
    enum verdict verdict = try_frame_pointers(walk, slot);
    /* A generated caller may have no rule either, and then its call alone speaks for it. */
    if (verdict == VERDICT_UNPROVEN && !walk->place.is_native)
        verdict = call.fit == CALL_HERE || !call.has_native_callee ? VERDICT_BORNE_OUT : VERDICT_REFUTED;
    return (struct slot_trial){verdict, STEP_CALLER};
}

/* The true slot holds in every sample, so where frames have one size, the slot that is found can only rise.
 */
static void learn_slot(struct frame_memo *memo, uint32_t slot)
{
    memo->slot_varies |= memo->has_slot && slot < memo->slot;
    memo->has_slot = true;
    memo->slot = slot;
    memo->record_hits = 0;
}

static struct search_result result_of(const struct stack_walk *walk, enum frame_step step)
{
    return (struct search_result){step, step != STEP_CALLER ||
                                            !call_makes_frame(&walk->place, stack_walk_frame_size(walk))};
}

struct search_result stack_search(struct stack_walk *walk)
{
    struct machine_frame *frame = &walk->frame;
    struct frame_memo unkept = {0};
    struct frame_memo *memo = frame->code ? generated_function_memo(frame->code, frame->address) : &unkept;
    bool has_record = step_by_record(walk);
    if (has_record && memo->record_hits >= TRUSTED_HITS)
        return (struct search_result){STEP_CALLER, false};
    uint64_t start = lowest_return_slot(walk), record = frame->registers[REGISTER_FP];
    uint64_t size = has_record ? record - MIN(start, record) : LARGEST_SEARCHED_FRAME;
    struct slot_trial found = {VERDICT_REFUTED, STEP_PASS};
    if (memo->has_slot && !memo->slot_varies && memo->slot < size &&
        (found = try_slot(walk, start + memo->slot, has_record)).verdict == VERDICT_BORNE_OUT)
        return result_of(walk, found.step);
    for (uint32_t slot = 0; slot < MIN(size, (uint64_t)LARGEST_SEARCHED_FRAME); slot += WORD) {
        found = try_slot(walk, start + slot, has_record);
        if (found.verdict == VERDICT_BORNE_OUT) {
            learn_slot(memo, slot);
            return result_of(walk, found.step);
        }
        /* To go on might be to skip a caller. */
        if (found.verdict == VERDICT_UNPROVEN)
            break;
    }
    if (!has_record)
        return (struct search_result){STEP_PASS, false};
    bool is_guess = found.verdict == VERDICT_UNPROVEN || size > LARGEST_SEARCHED_FRAME;
    memo->record_hits = is_guess ? 0 : memo->record_hits + 1;
    step_by_record(walk);
    return (struct search_result){STEP_CALLER, is_guess};
}
