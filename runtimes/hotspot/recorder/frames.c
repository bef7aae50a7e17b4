/* Decodes HotSpot's frames from the copy of the stack. Methods and code are read from the process when a
 * sample first shows them, so the host does no work for this. */
#include "os/sys.h"
#include "runtimes/hotspot/recorder/naming.h"
#include "runtimes/hotspot/recorder/steps.h"

/* In words below an interpreted frame's pointer. The bytecode pointer's slot differs by release and machine.
 */
enum { METHOD_SLOT = 3, FIRST_BYTECODE_SLOT = 7, LAST_BYTECODE_SLOT = 10 };

static void emit(struct machine_frame *frame, struct jvm_method *method, struct source_frame source)
{
    if (!method->function)
        method->function = process_function(frame->process, &method->source);
    source.function = method->function;
    frame_emit(frame, source);
}

/* Finding the bytecode pointer inside the method also verifies the method. */
static void emit_interpreted(struct jvm *jvm, struct machine_frame *frame, uint64_t address, bool is_entering)
{
    struct jvm_method *method = jvm_methods_find(&jvm->methods, address, jvm->times);
    if (!method) {
        frame->is_plumbing = is_entering || !address;
        return;
    }
    uint64_t bytecode = frame->is_interrupted ? frame->registers[JVM_REGISTER_BYTECODE] : 0;
    if (is_entering)
        bytecode = method->bytecode.start;
    for (size_t slot = FIRST_BYTECODE_SLOT;
         slot <= LAST_BYTECODE_SLOT && !range_holds(method->bytecode, bytecode); slot++)
        bytecode = jvm_stack_word(frame, frame->registers[REGISTER_FP] - slot * JVM_WORD);
    if (range_holds(method->bytecode, bytecode) || !range_size(method->bytecode))
        emit(frame, method,
             (struct source_frame){.line = jvm_lines_find(&method->lines, bytecode - method->bytecode.start),
                                   .execution = EXECUTION_INTERPRETED});
}

static enum frame_step decode_interpreted(struct jvm *jvm, struct machine_frame *frame)
{
    uint64_t sp = frame->registers[REGISTER_SP], fp = frame->registers[REGISTER_FP];
    uint64_t method = frame->registers[JVM_REGISTER_METHOD];
    const struct jvm_entry_codelet *entry =
        frame->is_interrupted ? jvm_interpreter_entry(&jvm->interpreter, frame->address) : NULL;
    if (entry && frame->address < entry->linked) {
        emit_interpreted(jvm, frame, method, true);
        return jvm_step_from_entry(jvm, frame);
    }
    enum frame_step step = frame->is_interrupted && !entry ? jvm_step_from_exit(jvm, frame) : STEP_PASS;
    frame->is_plumbing = step != STEP_PASS;
    if (step != STEP_PASS)
        return step;
    if (fp < sp)
        return STEP_TRUNCATED;
    if (sp <= fp - METHOD_SLOT * JVM_WORD)
        method = jvm_stack_word(frame, fp - METHOD_SLOT * JVM_WORD);
    emit_interpreted(jvm, frame, method, entry && sp > fp - LAST_BYTECODE_SLOT * JVM_WORD);
    return jvm_step_interpreted(frame);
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

static void emit_compiled(struct jvm *jvm, struct machine_frame *frame, struct jvm_blob *blob,
                          bool is_in_body)
{
    uint64_t address = frame->address;
    /* Deoptimization has a frame return to a handler. */
    if (!frame->is_interrupted && blob->kind == JVM_COMPILED_METHOD && address + 1 >= blob->stubs) {
        uint64_t original = jvm_stack_word(frame, frame->registers[REGISTER_SP] + blob->original_pc);
        address = range_holds(blob->code, original) ? original - 1 : address;
    }
    const struct jvm_chain *chain = jvm_code_cache_chain(&jvm->cache, blob, address, jvm->times);
    for (size_t i = is_in_body || !chain ? 0 : chain->count - 1; chain && i < chain->count; i++)
        emit(frame, chain->positions[i].method,
             (struct source_frame){.line = chain->positions[i].line,
                                   .tier = blob->tier,
                                   .execution =
                                       i + 1 < chain->count ? EXECUTION_INLINED : EXECUTION_COMPILED});
    if (!chain)
        emit(frame, blob->method, (struct source_frame){.tier = blob->tier, .execution = EXECUTION_COMPILED});
}

static enum frame_step decode_compiled(struct jvm *jvm, struct machine_frame *frame, struct jvm_blob *blob)
{
    enum jvm_frame_state state = JVM_FRAME_WHOLE;
    if (frame->is_interrupted) {
        struct jvm_window window = jvm_window_at(jvm, frame->address);
        bool has_none = frame->address <= blob->entry || !blob->frame_size;
        state = has_none ? JVM_FRAME_NONE : jvm_frame_state_at(&window, blob->frame_size);
    }
    emit_compiled(jvm, frame, blob, state == JVM_FRAME_WHOLE);
    return jvm_step_compiled(jvm, frame, state, blob->frame_size);
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct jvm *jvm = state;
    if (frame->file || !jvm_is_running(jvm, frame->process) ||
        !jvm_code_cache_holds(&jvm->cache, frame->address))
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
        return jvm_step_from_stub(jvm, frame, blob->frame_size);
    if (blob && blob->method && was_there(blob, frame->code))
        return decode_compiled(jvm, frame, blob);
    /* The dump names it. Its frame pointer register may hold anything. */
    enum frame_step step = frame_step_by_rules(frame);
    return step == STEP_CALLER && jvm_code_cache_holds(&jvm->cache, frame->caller[REGISTER_PC])
               ? step
               : STEP_TRUNCATED;
}

static void finish(void *state, const struct thread_sample *sample, struct unwound_stack *stack)
{
    (void)sample;
    activity_finder_mark(&((struct jvm *)state)->activities, stack);
}

RUNTIME_FRAMES(hotspot, .name = "hotspot", .attach = jvm_attach, .detach = jvm_detach, .frame = decode,
               .finish = finish);
