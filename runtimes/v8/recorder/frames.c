/* Decodes V8's frames from the copy of the stack and the host's notes. */
#include "runtimes/v8/machine.h"
#include "runtimes/v8/recorder/decoder.h"
#include "runtimes/v8/recorder/naming.h"
#include "runtimes/v8/recorder/places.h"

#define WORD sizeof(uint64_t)

/* In words below the frame pointer. A stub's frame has a small integer in place of the context. */
enum { CONTEXT_SLOT = 1, BYTECODE_SLOT = 4, OFFSET_SLOT = 5, TAG = 1 };

/* Sparkplug loads two registers and calls its prologue. */
enum { LONGEST_BASELINE_START = 32 };

/* A builtin that has no frame pushes at most a few registers. */
enum { MOST_PUSHED_WORDS = 8 };

/* A frame that we cannot name is still shown, or its callee would seem to be its caller's. */
static void emit(const struct v8_decoder *v8, struct machine_frame *frame, struct v8_record *record,
                 struct source_frame source)
{
    source.function =
        (record ? v8_decoder_name(v8, record)->function : 0)
            ?: v8_add_function(frame->process, &(struct v8_name){.function = text_of("[unknown]")}, NULL);
    frame_emit(frame, source);
}

static uint64_t stack_word(struct machine_frame *frame, uint64_t address)
{
    uint64_t word;
    return address >= frame->registers[REGISTER_SP] && frame_read(frame, address, &word) ? word : 0;
}

static uint64_t frame_slot(struct machine_frame *frame, size_t slot)
{
    return stack_word(frame, frame->registers[REGISTER_FP] - slot * WORD);
}

static bool is_function_frame(struct machine_frame *frame)
{
    return frame_slot(frame, CONTEXT_SLOT) & TAG;
}

/* The bytecode of the frame at the frame pointer, if that is a whole one of the interpreter's or Sparkplug's.
 */
static struct v8_record *frame_bytecode(const struct v8_decoder *v8, struct machine_frame *frame)
{
    uint64_t object = is_function_frame(frame) ? frame_slot(frame, BYTECODE_SLOT) : 0;
    if (v8->outside)
        v8_outside_find_bytecode(v8->outside, frame, object);
    return v8_catalog_bytecode(&v8->catalog, object);
}

/* Offsets count from the tagged pointer. The one in the frame is saved only before a call. */
static void emit_interpreted(const struct v8_decoder *v8, struct machine_frame *frame, bool has_registers)
{
    struct v8_record *bytecode = frame_bytecode(v8, frame);
    uint32_t line = 0;
    if (bytecode) {
        uint64_t header = bytecode->bytecode.bytes.start - bytecode->bytecode.object;
        uint64_t offset = frame->registers[V8_REGISTER_OFFSET] - header;
        if (!has_registers || offset >= range_size(bytecode->bytecode.bytes) ||
            frame->registers[V8_REGISTER_BYTECODE] != frame_slot(frame, BYTECODE_SLOT))
            offset = (frame_slot(frame, OFFSET_SLOT) >> 32) - header;
        line = v8_line_in_bytecode(bytecode, (int64_t)offset);
    }
    emit(v8, frame, bytecode, (struct source_frame){.line = line, .execution = EXECUTION_INTERPRETED});
}

static void emit_optimized(const struct v8_decoder *v8, struct machine_frame *frame, struct v8_record *code,
                           int64_t offset, bool has_frame)
{
    struct v8_position position = v8_position_in_code(code, offset);
    struct source_frame source = {.tier = v8_tier_name(code->tier), .execution = EXECUTION_INLINED};
    for (size_t depth = 0; (size_t)position.inlining_id < code->calls.count && depth < code->calls.count;
         depth++) {
        const struct v8_call *call = &code->calls.items[position.inlining_id];
        source.line = call->callee ? v8_line_in_script(call->callee, position.in_script) : 0;
        if (has_frame)
            emit(v8, frame, call->callee, source);
        position = v8_position_unpack(call->position);
    }
    source.line =
        code->owner && position.inlining_id < 0 ? v8_line_in_script(code->owner, position.in_script) : 0;
    source.execution = EXECUTION_COMPILED;
    emit(v8, frame, code, source);
}

/* The first byte is left out: the stack may hold where a builtin starts. */
static bool is_return_address(struct v8_decoder *v8, struct machine_frame *frame, uint64_t address)
{
    struct range_entry entry = v8_decoder_code_at(v8, frame, address);
    entry = entry.pointer ? entry : v8_decoder_builtin_at(v8, address);
    return entry.pointer && address != entry.range.start;
}

/* For code that has no frame, and has pushed so many bytes since it was called. */
static enum frame_step step_frameless(struct machine_frame *frame, uint64_t pushed)
{
    uint64_t sp = frame->registers[REGISTER_SP] + pushed;
    frame->caller[REGISTER_PC] = V8_CALL_SIZE ? stack_word(frame, sp) : frame->registers[V8_REGISTER_LINK];
    frame->caller[REGISTER_SP] = sp + V8_CALL_SIZE;
    frame->caller[REGISTER_FP] = frame->registers[REGISTER_FP];
    return STEP_CALLER;
}

static bool try_frameless(struct v8_decoder *v8, struct machine_frame *frame, uint64_t pushed)
{
    step_frameless(frame, pushed);
    return is_return_address(v8, frame, frame->caller[REGISTER_PC]);
}

/* In the interpreter's entry, which builds the frame and takes it down again. */
static enum frame_step decode_interpreter_entry(struct v8_decoder *v8, struct machine_frame *frame)
{
    frame->is_plumbing = true;
    bool may_be_frameless = V8_CALL_SIZE > 0 || !frame_bytecode(v8, frame);
    if (frame->is_interrupted && may_be_frameless &&
        (try_frameless(v8, frame, 0) || try_frameless(v8, frame, WORD)))
        return STEP_CALLER;
    if (frame->is_interrupted ? frame_bytecode(v8, frame) != NULL : is_function_frame(frame))
        emit_interpreted(v8, frame, false);
    return frame_step_by_pointer(frame);
}

static enum frame_step decode_code(struct v8_decoder *v8, struct machine_frame *frame,
                                   struct range_entry entry)
{
    struct v8_record *code = v8_decoder_name(v8, entry.pointer);
    uint64_t offset = frame->address - entry.range.start;
    if (!code->function) /* a regular expression or WebAssembly, which the dump names */
        return frame->is_interrupted ? STEP_DEFAULT : frame_step_by_pointer(frame);
    if (code->tier == V8_IGNITION)
        return decode_interpreter_entry(v8, frame);
    if (code->tier == V8_SPARKPLUG) {
        emit(v8, frame, code,
             (struct source_frame){
                 .line = v8_line_in_baseline(code, (int64_t)offset, v8_decoder_bytecode_sizes(v8)),
                 .tier = v8_tier_name(code->tier),
                 .execution = EXECUTION_COMPILED});
        /* It starts with a call of the builtin that builds its frame. */
        return offset < LONGEST_BASELINE_START && try_frameless(v8, frame, 0) &&
                       (V8_CALL_SIZE > 0 || frame->is_interrupted)
                   ? STEP_CALLER
                   : frame_step_by_pointer(frame);
    }
    bool is_entering = frame->is_interrupted && offset < code->code.linked;
    bool is_leaving = frame->is_interrupted && frame->code && frame->code->range.start == entry.range.start &&
                      v8_has_unlinked(process_code_bytes(frame->process, frame->code), offset);
    emit_optimized(v8, frame, code, (int64_t)offset, !is_entering && !is_leaving);
    if ((is_entering || is_leaving) &&
        try_frameless(v8, frame, is_entering ? v8_pushed_before_link(offset, code->code.linked) : 0))
        return STEP_CALLER;
    return frame_step_by_pointer(frame);
}

/* Most builtins make a frame only on their slow paths. In one, old return addresses lie in the slots that it
 * has not used yet, so the stack is searched only if the frame pointer must be a caller's. */
static enum frame_step step_from_builtin(struct v8_decoder *v8, struct machine_frame *frame,
                                         const struct v8_builtin *builtin, uint64_t offset)
{
    bool is_in_stub_frame = !is_function_frame(frame);
    bool is_in_own_frame =
        builtin->linked && offset >= builtin->linked &&
        !v8_has_unlinked((struct code){0, builtin->code.items, builtin->code.count}, offset);
    if (!frame->is_interrupted || is_in_stub_frame || is_in_own_frame)
        return frame_step_by_pointer(frame);
    uint64_t room = frame->registers[REGISTER_FP] - frame->registers[REGISTER_SP];
    for (uint64_t pushed = 0; pushed < MIN(room, MOST_PUSHED_WORDS * WORD); pushed += WORD)
        if (try_frameless(v8, frame, pushed))
            return STEP_CALLER;
    /* It has moved its return address into a register, to push arguments. */
    for (size_t i = 0; i < REGISTER_PC; i++) {
        frame->caller[REGISTER_PC] = frame->registers[i];
        if (v8_decoder_code_at(v8, frame, frame->registers[i]).pointer &&
            is_return_address(v8, frame, frame->registers[i]))
            return STEP_CALLER;
    }
    if (frame_bytecode(v8, frame))
        emit_interpreted(v8, frame, false);
    return frame_step_by_pointer(frame);
}

static enum frame_step decode_builtin(struct v8_decoder *v8, struct machine_frame *frame,
                                      struct range_entry entry)
{
    struct v8_builtin *builtin = entry.pointer;
    frame_emit(frame, (struct source_frame){.function = builtin->function});
    if (builtin->kind == V8_ANY_BUILTIN)
        return step_from_builtin(v8, frame, builtin, frame->address - entry.range.start);
    if (builtin->kind == V8_INTERPRETER_ENTRY)
        return decode_interpreter_entry(v8, frame);
    /* A handler runs in the interpreter's frame, unless it has made a stub's. */
    if (is_function_frame(frame))
        emit_interpreted(v8, frame, frame->is_interrupted);
    return frame_step_by_pointer(frame);
}

enum frame_step v8_decode_frame(void *state, struct machine_frame *frame)
{
    struct v8_decoder *v8 = state;
    struct range_entry entry = v8_decoder_builtin_at(v8, frame->address);
    if (entry.pointer)
        return decode_builtin(v8, frame, entry);
    entry = v8_decoder_code_at(v8, frame, frame->address);
    uint64_t fingerprint;
    /* We hear of WebAssembly late, and it may lie where an isolate that has gone had its code. */
    if (!entry.pointer || frame->file ||
        (frame->code && frame->code->range.start != entry.range.start &&
         !name_to_fingerprint(text_of(frame->code->name), &fingerprint)))
        return STEP_PASS;
    return decode_code(v8, frame, entry);
}

static void finish(void *state, const struct thread_sample *sample, struct unwound_stack *stack)
{
    (void)sample;
    activity_finder_mark(&((struct v8_decoder *)state)->activities, stack);
}

RUNTIME_FRAMES(v8, .name = "v8", .attach = v8_decoder_attach, .detach = v8_decoder_detach,
               .note = v8_decoder_note, .frame = v8_decode_frame, .finish = finish);
