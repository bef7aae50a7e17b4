#include "runtimes/hotspot/recorder/steps.h"

/* How far above the stack pointer a stub may have its return address, if it states no frame size. */
enum { LARGEST_STUB_FRAME = 64 * JVM_WORD };

uint64_t jvm_stack_word(struct machine_frame *frame, uint64_t address)
{
    uint64_t word;
    return frame_read(frame, address, &word) ? word : 0;
}

struct jvm_window jvm_window_at(const struct jvm *jvm, uint64_t pc)
{
    struct jvm_window window = {0};
    target_read(jvm->layout.target, pc - JVM_BYTES_BEFORE, window.bytes, sizeof window.bytes);
    return window;
}

/* Such a caller is found by its frame pointer, whatever the stack pointer. */
static bool keeps_frame_pointer(const struct jvm *jvm, uint64_t pc)
{
    return range_holds(jvm->interpreter.code, pc) || pc == jvm->call_stub_return;
}

/* The interpreter pushes its return addresses itself. */
static bool is_return_address(const struct jvm *jvm, const struct machine_frame *frame, uint64_t address)
{
    if (keeps_frame_pointer(jvm, address))
        return true;
    if (!jvm_code_cache_holds(&jvm->cache, address) && !process_file_at(frame->process, address))
        return false;
    struct jvm_window window = jvm_window_at(jvm, address);
    return jvm_follows_call(&window);
}

static enum frame_step step_to(struct machine_frame *frame, uint64_t pc, uint64_t sp, uint64_t fp)
{
    frame->caller[REGISTER_PC] = pc;
    frame->caller[REGISTER_SP] = sp;
    frame->caller[REGISTER_FP] = fp;
    return pc ? STEP_CALLER : STEP_TRUNCATED;
}

/* Every frame ends with the caller's frame pointer and the return address. */
static enum frame_step step_from_end(struct machine_frame *frame, uint64_t end)
{
    return step_to(frame, jvm_stack_word(frame, end - JVM_WORD), end,
                   jvm_stack_word(frame, end - 2 * JVM_WORD));
}

static enum frame_step step_unsaved(struct machine_frame *frame, uint64_t end)
{
    uint64_t pc =
        JVM_CALL_SIZE ? jvm_stack_word(frame, end - JVM_WORD) : frame->registers[JVM_REGISTER_RETURN];
    return step_to(frame, pc, end, frame->registers[REGISTER_FP]);
}

/* Tests a guess. The stack is full of old return addresses, so a compiled caller must have one too. */
static bool has_found_caller(struct jvm *jvm, struct machine_frame *frame, enum frame_step step)
{
    uint64_t pc = frame->caller[REGISTER_PC];
    if (step != STEP_CALLER || !is_return_address(jvm, frame, pc))
        return false;
    const struct jvm_blob *blob =
        keeps_frame_pointer(jvm, pc) ? NULL : jvm_code_cache_find(&jvm->cache, pc, jvm->times);
    if (!blob || blob->kind == JVM_STUB)
        return true;
    struct jvm_window window = jvm_window_at(jvm, pc);
    frame->caller[REGISTER_SP] += jvm_pushed_arguments(&window);
    return jvm_code_cache_holds(
        &jvm->cache, jvm_stack_word(frame, frame->caller[REGISTER_SP] + blob->frame_size - JVM_WORD));
}

enum frame_step jvm_step_interpreted(struct machine_frame *frame)
{
    /* The locals lie between the two frames, so this one first saves the caller's own stack pointer. */
    uint64_t fp = frame->registers[REGISTER_FP];
    uint64_t sender_sp = frame->registers[REGISTER_SP] < fp ? jvm_stack_word(frame, fp - JVM_WORD)
                                                            : frame->registers[JVM_REGISTER_SENDER_SP];
    return step_to(frame, jvm_stack_word(frame, fp + JVM_WORD), sender_sp, jvm_stack_word(frame, fp));
}

enum frame_step jvm_step_from_entry(const struct jvm *jvm, struct machine_frame *frame)
{
    const uint64_t *registers = frame->registers;
    uint64_t sp = registers[REGISTER_SP], top = JVM_CALL_SIZE ? jvm_stack_word(frame, sp) : 0;
    uint64_t pc = jvm_code_cache_holds(&jvm->cache, top) ? top : registers[JVM_REGISTER_RETURN];
    uint64_t sender_sp = registers[JVM_REGISTER_SENDER_SP];
    if (!is_return_address(jvm, frame, pc))
        return STEP_TRUNCATED;
    if (range_holds(code_range(frame->sample->stack), sender_sp))
        return step_to(frame, pc, sender_sp, registers[REGISTER_FP]);
    bool is_sure = pc == top || keeps_frame_pointer(jvm, pc);
    return is_sure ? step_to(frame, pc, sp + JVM_CALL_SIZE, registers[REGISTER_FP]) : STEP_TRUNCATED;
}

/* On x86-64 a return pops its address into the bytecode pointer's register, and has the caller's stack
 * pointer in the method's. */
enum frame_step jvm_step_from_exit(const struct jvm *jvm, struct machine_frame *frame)
{
    const uint64_t *registers = frame->registers;
    uint64_t pc = registers[JVM_REGISTER_BYTECODE];
    if (!JVM_CALL_SIZE || !jvm_code_cache_holds(&jvm->cache, pc)) {
        struct jvm_window window = jvm_window_at(jvm, frame->address);
        if (!jvm_has_unlinked(&window))
            return STEP_PASS;
        pc = jvm_stack_word(frame, registers[REGISTER_SP]);
    }
    return step_to(frame, pc, registers[keeps_frame_pointer(jvm, pc) ? REGISTER_SP : JVM_REGISTER_METHOD],
                   registers[REGISTER_FP]);
}

/* Stubs state no prologue, so the first place that holds a caller is taken. */
static enum frame_step search_for_caller(struct jvm *jvm, struct machine_frame *frame, uint64_t frame_size)
{
    uint64_t sp = frame->registers[REGISTER_SP], fp = frame->registers[REGISTER_FP];
    if (fp != sp && has_found_caller(jvm, frame, step_unsaved(frame, sp + JVM_CALL_SIZE)))
        return STEP_CALLER;
    if (frame_size && has_found_caller(jvm, frame, step_from_end(frame, sp + frame_size)))
        return STEP_CALLER;
    /* An interpreted frame further out, which the pointer may still be for, starts with a stack address. */
    bool is_linked = fp == sp || (fp - sp <= LARGEST_STUB_FRAME &&
                                  jvm_stack_word(frame, fp - JVM_WORD) - fp > LARGEST_STUB_FRAME);
    if (is_linked && has_found_caller(jvm, frame, step_from_end(frame, fp + 2 * JVM_WORD)))
        return STEP_CALLER;
    for (uint64_t end = sp + 2 * JVM_WORD; JVM_CALL_SIZE > 0 && end <= sp + LARGEST_STUB_FRAME;
         end += JVM_WORD)
        if (jvm_code_cache_holds(&jvm->cache, jvm_stack_word(frame, end - JVM_WORD)) &&
            has_found_caller(jvm, frame, step_unsaved(frame, end)))
            return STEP_CALLER;
    return STEP_TRUNCATED;
}

enum frame_step jvm_step_compiled(struct jvm *jvm, struct machine_frame *frame, enum jvm_frame_state state,
                                  uint64_t frame_size)
{
    uint64_t sp = frame->registers[REGISTER_SP];
    enum frame_step step = state == JVM_FRAME_WHOLE     ? step_from_end(frame, sp + frame_size)
                           : state == JVM_FRAME_PUSHED  ? step_from_end(frame, sp + 2 * JVM_WORD)
                           : state == JVM_FRAME_UNSAVED ? step_unsaved(frame, sp + frame_size)
                                                        : step_unsaved(frame, sp + JVM_CALL_SIZE);
    if (jvm_code_cache_holds(&jvm->cache, frame->caller[REGISTER_PC]))
        return step;
    if (!frame->is_interrupted)
        return STEP_TRUNCATED;
    /* Some instructions are made of several, which push a register or two. */
    for (size_t pushed = 1; pushed <= 2; pushed++)
        if (has_found_caller(jvm, frame, step_from_end(frame, sp + frame_size + pushed * JVM_WORD)))
            return STEP_CALLER;
    return has_found_caller(jvm, frame, step_unsaved(frame, sp + JVM_CALL_SIZE)) ? STEP_CALLER
                                                                                 : STEP_TRUNCATED;
}

enum frame_step jvm_step_from_stub(struct jvm *jvm, struct machine_frame *frame, uint64_t frame_size)
{
    if (frame->is_interrupted)
        return frame->code && strstr(frame->code->name, "adapter")
                   ? jvm_step_from_entry(jvm, frame)
                   : search_for_caller(jvm, frame, frame_size);
    /* A virtual thread returns to a barrier where the rest of its frames are still on the heap. */
    frame->is_plumbing = !is_return_address(jvm, frame, frame->registers[REGISTER_PC]);
    if (frame->is_plumbing)
        return STEP_TRUNCATED;
    if (frame_size &&
        has_found_caller(jvm, frame, step_from_end(frame, frame->registers[REGISTER_SP] + frame_size)))
        return STEP_CALLER;
    return has_found_caller(jvm, frame, frame_step_by_pointer(frame)) ? STEP_CALLER : STEP_TRUNCATED;
}
