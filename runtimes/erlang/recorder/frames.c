/* Erlang's frames. On x86-64 its code runs with the stack pointer in the Erlang process's own stack, so that
 * is what a sample copies. Each word there is a tagged term, or else a return address with the tag 00. */
#include "runtimes/frames.h"

#include "hashmap.h"
#include "mem.h"
#include "os/machine.h"
#include "runtimes/activities.h"
#include "runtimes/erlang/recorder/code_names.h"
#include "runtimes/erlang/recorder/stack_moves.h"
#include "runtimes/erlang/registers.h"

enum {
    TAG_MASK = 3,
    /* A fragment may be called with a return address that has any tag, and pushes at most this much above it.
     */
    FRAGMENT_FRAME_SIZE = 2 * sizeof(uint64_t),
};

static const char *const collector[] = {"erts_garbage_collect", "erts_gc_after_bif_call", NULL};
static const char *const compiler[] = {"erts_prepare_loading", NULL};
static const struct runtime_activity activities[] = {
    {"[garbage collector]", collector}, {"[JIT compiler]", compiler}, {0}};

struct erlang_process {
    struct activity_finder activities;
    struct decoder *decoder;
    struct hashmap frame_sizes; /* by address and time of loading */
    enum erlang_code callee;    /* of the frame at hand */
};

/* What generated_function.memo holds. */
union erlang_memo {
    uint64_t bits;
    struct {
        uint32_t function;
        uint32_t kind : 3, has_kind : 1; /* enum erlang_code */
        uint32_t first_line : 28;
    };
};

static enum erlang_code kind_of(struct generated_function *code)
{
    if (!code)
        return ERLANG_UNKNOWN;
    union erlang_memo memo = {code->memo};
    if (!memo.has_kind) {
        memo.kind = erlang_code_of(code->name);
        memo.has_kind = true;
        code->memo = memo.bits;
    }
    return memo.kind;
}

/* That of the function's head. OTP 25 gives none there, and starts with the first line that can fail. */
static uint32_t first_line(struct recorded_process *process, const struct generated_function *code,
                           const char **file)
{
    uint32_t line = 0;
    for (uint64_t address = code->range.start; !line && address < code->range.end; address++)
        line = process_code_line(process, code, address, file);
    return line;
}

static void emit_function(struct machine_frame *frame)
{
    union erlang_memo memo = {frame->code->memo};
    const char *file = NULL;
    if (!memo.function) {
        struct source_function function = {.name = erlang_plain_name(frame->code->name),
                                           .language = "Erlang"};
        function.first_line = first_line(frame->process, frame->code, &function.file);
        memo.function = process_function(frame->process, &function);
        memo.first_line = function.first_line;
        frame->code->memo = memo.bits;
    }
    uint32_t line = process_code_line(frame->process, frame->code, frame->address, &file) ?: memo.first_line;
    frame_emit(frame, (struct source_frame){
                          .function = memo.function, .line = line, .execution = EXECUTION_COMPILED});
}

/* Slots that a function has not written yet may hold the return addresses of calls that are over. */
static uint64_t frame_size(struct erlang_process *erlang, struct machine_frame *frame)
{
    uint64_t pc = frame->registers[REGISTER_PC], key = pc ^ frame->code->stamp << 32;
    const struct hashmap_entry *known = hashmap_find(&erlang->frame_sizes, key);
    if (known)
        return known->number;
    struct code bytes = process_code_bytes(frame->process, frame->code);
    uint64_t size = erlang_frame_size(erlang->decoder, bytes, pc - bytes.address);
    hashmap_put(&erlang->frame_sizes, (struct hashmap_entry){key, .number = size});
    return size;
}

static enum frame_step find_caller(struct machine_frame *frame, uint64_t slot, uint64_t untagged_end)
{
    for (uint64_t word; frame_read(frame, slot, &word); slot += sizeof word) {
        if (word & TAG_MASK && slot >= untagged_end)
            continue;
        struct generated_function *code = process_code_at(frame->process, word - 1);
        if (kind_of(code) == ERLANG_BOTTOM)
            return STEP_OUTERMOST;
        if (!code)
            continue;
        frame->caller[REGISTER_PC] = word;
        frame->caller[REGISTER_SP] = slot + sizeof word;
        return STEP_CALLER;
    }
    return STEP_TRUNCATED;
}

/* Erlang's stack pointer in this frame, or 0. Other machines keep it in a register that samples do not
 * follow. */
static uint64_t erlang_stack_pointer(struct erlang_process *erlang, const struct machine_frame *frame)
{
    const uint64_t *registers = frame->registers;
    if (HOST_MACHINE != EM_X86_64)
        return 0;
    if (registers[ERLANG_SCHEDULER_REGISTERS] - registers[REGISTER_SP] >= ERLANG_SWITCH_DISTANCE)
        return registers[REGISTER_SP];
    struct code bytes = process_code_bytes(frame->process, frame->code);
    enum erlang_keeping kept =
        erlang_stack_kept(erlang->decoder, bytes, registers[REGISTER_PC] - bytes.address);
    return kept == KEPT_IN_RBP       ? registers[REGISTER_FP]
           : kept == KEPT_IN_PROCESS ? frame->sample->other_stack_pointer
                                     : 0;
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct erlang_process *erlang = state;
    enum erlang_code kind = kind_of(frame->code);
    /* At a call to a function, all slots are written. */
    bool is_written = frame->depth && erlang->callee == ERLANG_FUNCTION;
    erlang->callee = kind;
    if (kind == ERLANG_UNKNOWN)
        return STEP_PASS;
    if (kind == ERLANG_SCHEDULER || kind == ERLANG_BOTTOM)
        return STEP_OUTERMOST;
    if (kind == ERLANG_FUNCTION)
        emit_function(frame);
    uint64_t sp = erlang_stack_pointer(erlang, frame);
    if (!sp)
        return STEP_TRUNCATED;
    if (kind == ERLANG_FRAGMENT)
        return find_caller(frame, sp, sp + FRAGMENT_FRAME_SIZE);
    return find_caller(frame, sp + (is_written ? 0 : frame_size(erlang, frame)), 0);
}

static void finish(void *state, const struct thread_sample *sample, struct unwound_stack *stack)
{
    (void)sample;
    activity_finder_mark(&((struct erlang_process *)state)->activities, stack);
}

static void *attach(struct recorded_process *process)
{
    struct erlang_process erlang = {
        .activities = {.activities = activities, .language = "Erlang", .process = process}};
    erlang.decoder =
        process_export(process, ERLANG_EXPORT, &erlang.activities.file) ? decoder_open(HOST_MACHINE) : NULL;
    return erlang.decoder ? mem_copy(&erlang, sizeof erlang) : NULL;
}

static void detach(void *state)
{
    struct erlang_process *erlang = state;
    decoder_close(erlang->decoder);
    hashmap_free(&erlang->frame_sizes);
    hashmap_free(&erlang->activities.by_address);
    mem_free(erlang);
}

RUNTIME_FRAMES(erlang, .name = "erlang", .attach = attach, .detach = detach, .frame = decode,
               .finish = finish);
