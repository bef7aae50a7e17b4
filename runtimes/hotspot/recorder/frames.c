/* Decodes HotSpot's frames from the copy of the stack. Methods and code are read from the process when a
 * sample first shows them, so the host does no work for this. */
#include "runtimes/frames.h"

#include "os/sys.h"
#include "runtimes/hotspot/recorder/code_cache.h"
#include "runtimes/hotspot/recorder/interpreter.h"
#include "runtimes/hotspot/recorder/machine.h"
#include "runtimes/hotspot/recorder/naming.h"

#define WORD sizeof(uint64_t)

/* In words below an interpreted frame's pointer. The bytecode pointer's slot differs by release and machine. */
enum { SENDER_SP_SLOT = 1, METHOD_SLOT = 3, FIRST_BYTECODE_SLOT = 7, LAST_BYTECODE_SLOT = 10 };

/* How far above the stack pointer a stub with no stated frame size may have its return address. */
enum { LARGEST_STUB_FRAME = 64 * WORD };

#if defined(__aarch64__)
enum { CALL_SIZE = 0 };
#else
enum { CALL_SIZE = WORD }; /* what a call pushes */
#endif

struct jvm {
    struct recorded_process *process;
    enum { JVM_UNREAD, JVM_STARTING, JVM_RUNNING, JVM_UNKNOWN } state;
    struct jvm_layout layout;
    struct jvm_methods methods;
    struct jvm_code_cache cache;
    struct jvm_interpreter interpreter;
    uint64_t call_stub_return; /* where Java code returns to the JVM */
    struct jvm_times times;
};

static uint64_t find_export(void *process, const char *name)
{
    return process_export(process, name, NULL);
}

static void *attach(struct recorded_process *process)
{
    struct jvm *jvm = find_export(process, "gHotSpotVMStructs") ? mem_zalloc(sizeof *jvm) : NULL;
    if (jvm) {
        jvm->process = process;
        jvm->methods.layout = &jvm->layout;
    }
    return jvm;
}

static void detach(void *state)
{
    struct jvm *jvm = state;
    jvm_code_cache_free(&jvm->cache);
    jvm_methods_free(&jvm->methods);
    vec_free(&jvm->interpreter.entries);
    mem_free(jvm);
}

/* Called for generated code only, by when libjvm has filled its tables in. */
static bool is_running(struct jvm *jvm)
{
    const struct jvm_layout *layout = &jvm->layout;
    if (jvm->state == JVM_UNREAD) {
        struct target *target = process_target(jvm->process);
        const char *lack = jvm_layout_read(&jvm->layout, target, (struct jvm_exports){find_export, jvm->process});
        jvm->state = lack ? JVM_UNKNOWN : JVM_STARTING;
        if (lack && target_get(target, uint64_t, find_export(jvm->process, "gHotSpotVMStructs")))
            process_warn(jvm->process, "this JVM does not describe its %s, so its stacks show machine frames only", lack);
        else if (lack)
            process_warn(jvm->process, "cannot read a JVM's memory, so its stacks show machine frames only");
    }
    /* The first thread is counted once the interpreter is complete. */
    if (jvm->state == JVM_STARTING && jvm_read(layout, 0, layout->thread_count) &&
        jvm_interpreter_open(&jvm->interpreter, layout) && jvm_code_cache_open(&jvm->cache, &jvm->methods)) {
        jvm->call_stub_return = jvm_read(layout, 0, layout->call_stub_return);
        jvm->state = JVM_RUNNING;
    }
    return jvm->state == JVM_RUNNING;
}

static void emit(struct machine_frame *frame, struct jvm_method *method, struct source_frame source)
{
    if (!method->function)
        method->function = process_function(frame->process, &method->source);
    source.function = method->function;
    frame_emit(frame, source);
}

static uint64_t stack_word(struct machine_frame *frame, uint64_t address)
{
    uint64_t word;
    return frame_read(frame, address, &word) ? word : 0;
}

static struct jvm_window window_at(const struct jvm *jvm, uint64_t pc)
{
    struct jvm_window window = {0};
    target_read(jvm->layout.target, pc - JVM_BYTES_BEFORE, window.bytes, sizeof window.bytes);
    return window;
}

/* The interpreter pushes its return addresses itself. */
static bool is_return_address(const struct jvm *jvm, uint64_t address)
{
    if (range_holds(jvm->interpreter.code, address) || address == jvm->call_stub_return)
        return true;
    if (!jvm_code_cache_holds(&jvm->cache, address))
        return false;
    struct jvm_window window = window_at(jvm, address);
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
    return step_to(frame, stack_word(frame, end - WORD), end, stack_word(frame, end - 2 * WORD));
}

static enum frame_step step_in_state(struct machine_frame *frame, enum jvm_frame_state state, uint64_t frame_size)
{
    uint64_t sp = frame->registers[REGISTER_SP];
    if (state == JVM_FRAME_WHOLE || state == JVM_FRAME_PUSHED)
        return step_from_end(frame, sp + (state == JVM_FRAME_WHOLE ? frame_size : 2 * WORD));
    uint64_t end = sp + (state == JVM_FRAME_NONE ? CALL_SIZE : frame_size);
    uint64_t pc = CALL_SIZE ? stack_word(frame, end - WORD) : frame->registers[JVM_REGISTER_RETURN];
    return step_to(frame, pc, end, frame->registers[REGISTER_FP]);
}

static bool has_stepped(const struct jvm *jvm, const struct machine_frame *frame, enum frame_step step)
{
    return step == STEP_CALLER && is_return_address(jvm, frame->caller[REGISTER_PC]);
}

/* Between two frames: an adapter or an entry codelet moves the arguments, and with them the return address.
 * On x86-64 the caller's stack pointer waits in the register that will hold the bytecode pointer. */
static enum frame_step step_from_entry(const struct jvm *jvm, struct machine_frame *frame)
{
    const uint64_t *registers = frame->registers;
    uint64_t sp = registers[REGISTER_SP], top = CALL_SIZE ? stack_word(frame, sp) : 0;
    uint64_t pc = is_return_address(jvm, top) ? top : registers[JVM_REGISTER_RETURN];
    if (!is_return_address(jvm, pc))
        return STEP_TRUNCATED;
    /* These callers are found by their frame pointer. */
    if (range_holds(jvm->interpreter.code, pc) || pc == jvm->call_stub_return)
        return step_to(frame, pc, sp + CALL_SIZE, registers[REGISTER_FP]);
    uint64_t sender_sp = registers[JVM_REGISTER_BYTECODE];
    if (range_holds(code_range(frame->sample->stack), sender_sp))
        return step_to(frame, pc, sender_sp, registers[REGISTER_FP]);
    return pc == top ? step_to(frame, pc, sp + CALL_SIZE, registers[REGISTER_FP]) : STEP_TRUNCATED;
}

/* Finding the bytecode pointer inside the method also verifies the method. */
static void emit_interpreted(struct jvm *jvm, struct machine_frame *frame, uint64_t address, bool is_entering)
{
    struct jvm_method *method = jvm_methods_find(&jvm->methods, address, jvm->times);
    if (!method) {
        frame->is_plumbing = is_entering;
        return;
    }
    uint64_t bytecode = frame->is_interrupted ? frame->registers[JVM_REGISTER_BYTECODE] : 0;
    if (is_entering)
        bytecode = method->bytecode.start;
    for (size_t slot = FIRST_BYTECODE_SLOT; slot <= LAST_BYTECODE_SLOT && !range_holds(method->bytecode, bytecode); slot++)
        bytecode = stack_word(frame, frame->registers[REGISTER_FP] - slot * WORD);
    if (range_holds(method->bytecode, bytecode) || !range_size(method->bytecode))
        emit(frame, method,
             (struct source_frame){.line = jvm_lines_find(&method->lines, bytecode - method->bytecode.start),
                                   .execution = EXECUTION_INTERPRETED});
}

/* On x86-64, a return unlinks the frame, pops the address into the bytecode pointer's register, and takes the
 * caller's stack pointer from the method's. Returns that address, or 0 if no return is under way. */
static uint64_t pending_return(const struct jvm *jvm, struct machine_frame *frame)
{
    uint64_t popped = frame->registers[JVM_REGISTER_BYTECODE];
    if (jvm_code_cache_holds(&jvm->cache, popped))
        return CALL_SIZE ? popped : 0;
    struct jvm_window window = window_at(jvm, frame->address);
    return jvm_has_unlinked(&window) ? stack_word(frame, frame->registers[REGISTER_SP]) : 0;
}

static enum frame_step decode_interpreted(struct jvm *jvm, struct machine_frame *frame)
{
    const uint64_t *registers = frame->registers;
    uint64_t sp = registers[REGISTER_SP], fp = registers[REGISTER_FP];
    const struct jvm_entry_codelet *entry =
        frame->is_interrupted ? jvm_interpreter_entry(&jvm->interpreter, frame->address) : NULL;
    if (entry && frame->address < entry->linked) {
        emit_interpreted(jvm, frame, registers[JVM_REGISTER_METHOD], true);
        return step_from_entry(jvm, frame);
    }
    uint64_t pending = frame->is_interrupted && !entry ? pending_return(jvm, frame) : 0;
    if (pending) {
        frame->is_plumbing = true;
        return step_to(frame, pending, range_holds(jvm->interpreter.code, pending) ? sp + WORD : registers[JVM_REGISTER_METHOD], fp);
    }
    if (fp < sp)
        return STEP_TRUNCATED;
    bool is_entering = entry && sp > fp - LAST_BYTECODE_SLOT * WORD;
    bool has_method = sp <= fp - METHOD_SLOT * WORD;
    emit_interpreted(jvm, frame, has_method ? stack_word(frame, fp - METHOD_SLOT * WORD) : registers[JVM_REGISTER_METHOD],
                     is_entering);
    /* The locals lie between the two frames, so this one keeps the caller's own stack pointer. */
    uint64_t sender_sp = sp < fp ? stack_word(frame, fp - SENDER_SP_SLOT * WORD) : registers[JVM_REGISTER_BYTECODE];
    return step_to(frame, stack_word(frame, fp + WORD), sender_sp, stack_word(frame, fp));
}

/* The dump knows what was there at the time of the sample. We have read what is there now. */
static bool was_there(const struct jvm_blob *blob, struct generated_function *code)
{
    uint64_t fingerprint;
    if (!code || code->memo == blob->compile_id || name_to_fingerprint(text_of(code->name), &fingerprint))
        return true;
    struct bytes name = {0};
    bool is_same = code->range.start == blob->code.start && jvm_split_name(code->name, &name) &&
                   strcmp((char *)name.items, blob->method->source.name) == 0;
    vec_free(&name);
    if (is_same)
        code->memo = blob->compile_id;
    return is_same;
}

static void emit_compiled(struct jvm *jvm, struct machine_frame *frame, struct jvm_blob *blob, bool is_in_body)
{
    uint64_t address = frame->address;
    /* Deoptimization has a frame return to a handler. */
    if (!frame->is_interrupted && blob->kind == JVM_COMPILED_METHOD && address + 1 >= blob->stubs) {
        uint64_t original = stack_word(frame, frame->registers[REGISTER_SP] + blob->original_pc);
        address = range_holds(blob->code, original) ? original - 1 : address;
    }
    const struct jvm_chain *chain = jvm_code_cache_chain(&jvm->cache, blob, address, jvm->times);
    for (size_t i = is_in_body || !chain ? 0 : chain->count - 1; chain && i < chain->count; i++)
        emit(frame, chain->positions[i].method,
             (struct source_frame){.line = chain->positions[i].line,
                                   .tier = blob->tier,
                                   .execution = i + 1 < chain->count ? EXECUTION_INLINED : EXECUTION_COMPILED});
    if (!chain)
        emit(frame, blob->method, (struct source_frame){.tier = blob->tier, .execution = EXECUTION_COMPILED});
}

/* Stubs state no prologue, so the first place that holds a return address is taken. */
static enum frame_step step_from_stub(const struct jvm *jvm, struct machine_frame *frame, uint64_t frame_size)
{
    uint64_t sp = frame->registers[REGISTER_SP], fp = frame->registers[REGISTER_FP];
    const char *name = frame->code ? frame->code->name : "";
    if (strstr(name, "adapter"))
        return step_from_entry(jvm, frame);
    if (fp != sp && has_stepped(jvm, frame, step_in_state(frame, JVM_FRAME_NONE, 0)))
        return STEP_CALLER;
    if (has_stepped(jvm, frame, step_in_state(frame, JVM_FRAME_PUSHED, 0)) ||
        (frame_size && has_stepped(jvm, frame, step_from_end(frame, sp + frame_size))))
        return STEP_CALLER;
    /* Unless the stub has set it, the frame pointer may be that of an interpreted frame further out. */
    for (uint64_t end = sp + 3 * WORD; end <= sp + LARGEST_STUB_FRAME; end += WORD) {
        if (fp - sp <= LARGEST_STUB_FRAME && stack_word(frame, fp - SENDER_SP_SLOT * WORD) - fp > LARGEST_STUB_FRAME)
            return has_stepped(jvm, frame, step_from_end(frame, fp + 2 * WORD)) ? STEP_CALLER : STEP_TRUNCATED;
        if (is_return_address(jvm, stack_word(frame, end - WORD)))
            return step_to(frame, stack_word(frame, end - WORD), end, fp);
    }
    return STEP_TRUNCATED;
}

static enum frame_step decode_compiled(struct jvm *jvm, struct machine_frame *frame, struct jvm_blob *blob)
{
    enum jvm_frame_state state = JVM_FRAME_WHOLE;
    if (frame->is_interrupted) {
        struct jvm_window window = window_at(jvm, frame->address);
        bool has_none = frame->address <= blob->entry || !blob->frame_size;
        state = has_none ? JVM_FRAME_NONE : jvm_frame_state_at(&window, blob->frame_size);
    }
    emit_compiled(jvm, frame, blob, state == JVM_FRAME_WHOLE);
    enum frame_step step = step_in_state(frame, state, blob->frame_size);
    if (!frame->is_interrupted || jvm_code_cache_holds(&jvm->cache, frame->caller[REGISTER_PC]))
        return step;
    return step_from_stub(jvm, frame, blob->frame_size);
}

static enum frame_step decode_stub(const struct jvm *jvm, struct machine_frame *frame, const struct jvm_blob *blob)
{
    if (frame->is_interrupted)
        return frame->code && strstr(frame->code->name, "call_stub") ? STEP_DEFAULT
                                                                    : step_from_stub(jvm, frame, blob->frame_size);
    /* A virtual thread returns to a barrier where the rest of its frames are still on the heap. */
    if (!is_return_address(jvm, frame->registers[REGISTER_PC]))
        return STEP_TRUNCATED;
    if (blob->frame_size && has_stepped(jvm, frame, step_from_end(frame, frame->registers[REGISTER_SP] + blob->frame_size)))
        return STEP_CALLER;
    return frame_step_by_pointer(frame);
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct jvm *jvm = state;
    if (frame->file || !is_running(jvm) || !jvm_code_cache_holds(&jvm->cache, frame->address))
        return STEP_PASS;
    if (jvm->times.sampled != frame->sample->stamp)
        jvm->times = (struct jvm_times){frame->sample->stamp, sys_now()};
    if (range_holds(jvm->interpreter.code, frame->address))
        return decode_interpreted(jvm, frame);
    if (frame->registers[REGISTER_PC] == jvm->call_stub_return) {
        frame->is_plumbing = true;
        return frame_step_by_pointer(frame);
    }
    struct jvm_blob *blob = jvm_code_cache_find(&jvm->cache, frame->address, jvm->times);
    if (blob && blob->kind == JVM_STUB)
        return decode_stub(jvm, frame, blob);
    if (blob && blob->method && was_there(blob, frame->code))
        return decode_compiled(jvm, frame, blob);
    return has_stepped(jvm, frame, frame_step_by_rules(frame)) ? STEP_CALLER : STEP_TRUNCATED;
}

RUNTIME_FRAMES(hotspot, .name = "hotspot", .attach = attach, .detach = detach, .frame = decode);
