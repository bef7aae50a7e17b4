/* SBCL's frames. On x86-64 they lie on the native stack, in a chain of frame pointers. */
#include "runtimes/frames.h"

#include "os/machine.h"
#include "runtimes/activities.h"
#include "runtimes/naming.h"
#include "runtimes/sbcl/recorder/calls.h"
#include "runtimes/sbcl/recorder/functions.h"

/* How many words an assembly routine without a frame may push. */
enum { MOST_ROUTINE_PUSHES = 8 };

/* The compiler is Lisp, and shows by its own functions. */
static const char *const collector[] = {"collect_garbage", NULL};
static const struct runtime_activity activities[] = {{"[garbage collector]", collector}, {0}};

struct sbcl_process {
    struct lisp_functions functions;
    struct activity_finder activities;
    uint64_t entry; /* call_into_lisp, which every release exports */
    bool is_verified;
    bool has_failed;
    bool has_lisp_callee; /* the frame at hand */
};

/* The runtime fills in its variables when it has loaded the core, which is before any Lisp runs. */
static bool verify(struct sbcl_process *sbcl)
{
    if (sbcl->is_verified || sbcl->has_failed)
        return sbcl->is_verified;
    struct lisp_functions *functions = &sbcl->functions;
    struct recorded_process *process = functions->process;
    functions->heap = (struct lisp_heap){process_target(process),
                                         .packages = process_export(process, "lisp_package_vector", NULL)};
    functions->collection_counter =
        process_export(process, "n_lisp_gcs", NULL) ?: process_export(process, "n_gcs", NULL);
    sbcl->is_verified = functions->collection_counter &&
                        lisp_heap_learn(&functions->heap, process_export(process, "widetag_names", NULL),
                                        process_export(process, "asm_routines_start", NULL));
    sbcl->has_failed = !sbcl->is_verified;
    if (sbcl->has_failed)
        process_warn(process, "SBCL's functions stay unnamed: %s",
                     target_get(functions->heap.target, uint64_t, sbcl->entry)
                         ? "its heap has a layout that we do not know"
                         : "its memory cannot be read");
    return sbcl->is_verified;
}

static enum call_phase phase_of(struct sbcl_process *sbcl, const struct named_code *known, uint64_t address)
{
    return call_phase_at(sbcl->functions.decoder, lisp_code_text(&known->code), address);
}

/* Whether `slot` holds a return address into Lisp, and whether the caller linked a frame for that call. */
static bool holds_return(struct sbcl_process *sbcl, struct machine_frame *frame, uint64_t slot,
                         bool *has_frame)
{
    uint64_t word;
    const struct named_code *caller =
        frame_read(frame, slot, &word)
            ? lisp_functions_returned_to(&sbcl->functions, word, frame->sample->stamp)
            : NULL;
    *has_frame = caller && phase_of(sbcl, caller, word - 1) == PHASE_CALLING;
    return caller;
}

/* Steps to the return address in `slot`, past the frame that was linked for the call if `is_linked`. */
static enum frame_step step_through(struct machine_frame *frame, uint64_t slot, bool is_linked)
{
    frame->caller[REGISTER_SP] = slot + LISP_WORD;
    return frame_read(frame, slot, &frame->caller[REGISTER_PC]) &&
                   (!is_linked ||
                    frame_read(frame, frame->registers[REGISTER_FP], &frame->caller[REGISTER_FP]))
               ? STEP_CALLER
               : STEP_TRUNCATED;
}

/* For assembly routines and trampolines. A few of them link a frame of their own, as C does. */
static enum frame_step step_from_stub(struct sbcl_process *sbcl, struct machine_frame *frame, size_t pushes)
{
    uint64_t sp = frame->registers[REGISTER_SP], fp = frame->registers[REGISTER_FP];
    bool has_frame;
    if (pushes && holds_return(sbcl, frame, fp + LISP_WORD, &has_frame) && !has_frame)
        return frame_step_by_pointer(frame);
    for (uint64_t slot = sp; slot <= sp + pushes * LISP_WORD && slot < fp; slot += LISP_WORD)
        if (holds_return(sbcl, frame, slot, &has_frame))
            return step_through(frame, slot, has_frame);
    return frame_step_by_pointer(frame);
}

static enum frame_step step_from_function(struct sbcl_process *sbcl, struct machine_frame *frame,
                                          const struct named_code *known)
{
    enum call_phase phase = frame->is_interrupted ? phase_of(sbcl, known, frame->address) : PHASE_BODY;
    if (phase == PHASE_ENTERING || phase == PHASE_LEAVING)
        return step_through(frame, frame->registers[REGISTER_SP], phase == PHASE_ENTERING);
    if (phase == PHASE_CALLING &&
        !frame_read(frame, frame->registers[REGISTER_FP], &frame->registers[REGISTER_FP]))
        return STEP_TRUNCATED;
    return frame_step_by_pointer(frame);
}

/* C enters Lisp through assembly code with a frame pointer, and with no CFI that would hold. In the first
 * thread it switches to a stack of Lisp's own, and only start-up is left behind. */
static enum frame_step step_from_entry(struct machine_frame *frame)
{
    enum { LARGEST_ENTRY_FRAME = 4096 };
    bool has_switched = frame->registers[REGISTER_FP] - frame->registers[REGISTER_SP] > LARGEST_ENTRY_FRAME;
    return has_switched ? STEP_OUTERMOST : frame_step_by_pointer(frame);
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct sbcl_process *sbcl = state;
    bool has_lisp_callee = frame->depth && !frame->is_interrupted && sbcl->has_lisp_callee;
    sbcl->has_lisp_callee = !frame->is_native && verify(sbcl);
    if (!sbcl->has_lisp_callee)
        return has_lisp_callee ? step_from_entry(frame) : STEP_PASS;
    uint64_t pc = frame->registers[REGISTER_PC], stamp = frame->sample->stamp;
    const struct named_code *known = frame->is_interrupted || HOST_MACHINE != EM_X86_64
                                         ? lisp_functions_at(&sbcl->functions, frame->address, stamp)
                                         : lisp_functions_returned_to(&sbcl->functions, pc, stamp);
    uint32_t function = known ? named_code_function(known, frame->address) : FUNCTION_BY_ADDRESS;
    if (function)
        frame_emit(frame, (struct source_frame){.function = function, .execution = EXECUTION_COMPILED});
    /* Other machines keep Lisp's frames on a stack apart. */
    if (HOST_MACHINE != EM_X86_64)
        return STEP_TRUNCATED;
    /* Code that the collector has freed since, or another JIT's. */
    if (!known && !frame->is_interrupted) {
        sbcl->has_lisp_callee = has_lisp_callee;
        return has_lisp_callee ? frame_step_by_pointer(frame) : STEP_DEFAULT;
    }
    if (!known) {
        enum frame_step step = step_from_stub(sbcl, frame, 0);
        frame->is_plumbing = frame->caller[REGISTER_SP] == frame->registers[REGISTER_SP] + LISP_WORD;
        return step;
    }
    if (known->code.is_assembly)
        return step_from_stub(sbcl, frame, MOST_ROUTINE_PUSHES);
    return step_from_function(sbcl, frame, known);
}

/* All that lies outside the program's outermost function has started SBCL and loaded the program. */
static void mark_start_up(const struct hashmap *own, struct unwound_stack *stack)
{
    size_t end = stack->is_truncated ? 0 : stack->count;
    while (end && (!stack->frames[end - 1].function || hashmap_find(own, stack->frames[end - 1].function)))
        end--;
    for (size_t i = end; end && i < stack->count; i++)
        stack->frames[i].is_plumbing = true;
}

static void finish(void *state, const struct thread_sample *sample, struct unwound_stack *stack)
{
    (void)sample;
    struct sbcl_process *sbcl = state;
    mark_start_up(&sbcl->functions.own, stack);
    activity_finder_mark(&sbcl->activities, stack);
}

static void *attach(struct recorded_process *process)
{
    struct sbcl_process sbcl = {
        {.process = process},
        .activities = {.activities = activities, .language = "Common Lisp", .process = process}};
    sbcl.entry = process_export(process, "call_into_lisp", &sbcl.activities.file);
    sbcl.functions.decoder = sbcl.entry ? decoder_open(HOST_MACHINE) : NULL;
    return sbcl.functions.decoder ? mem_copy(&sbcl, sizeof sbcl) : NULL;
}

static void detach(void *state)
{
    struct sbcl_process *sbcl = state;
    decoder_close(sbcl->functions.decoder);
    lisp_functions_free(&sbcl->functions);
    hashmap_free(&sbcl->activities.by_address);
    mem_free(sbcl);
}

RUNTIME_FRAMES(sbcl, .name = "sbcl", .is_urgent = true, .attach = attach, .detach = detach, .frame = decode,
               .finish = finish);

RUNTIME_NAMING(sbcl, .language = "Common Lisp", .files = "sbcl libsbcl.so",
               .plumbing = "call_into_lisp* funcall[0-3] funcall_alien_callback callback_wrapper_trampoline");
