/* .NET's frames: each method by the name that the runtime gave it, with what was inlined into it. */
#include "runtimes/frames.h"

#include "os/machine.h"
#include "runtimes/activities.h"
#include "runtimes/dotnet/recorder/code.h"
#include "runtimes/dotnet/recorder/naming.h"
#include "runtimes/mark_activity.h"

enum { LARGEST_REPLACED_FRAME = 64 << 10 };

/* The runtime is stripped, but gc_heap::garbage_collect has a message for its stress log. */
static const char *const collector[] = {"condemned generation num", NULL};
static const struct runtime_activity activities[] = {{"[garbage collector]", collector}, {0}};

struct dotnet {
    struct dotnet_process shared;
    struct activity_finder activities;
    struct VEC(struct dotnet_code) codes; /* by memo, less 1 */
    /* Of the sample at hand: */
    const char *callee;      /* the method of the last frame, or NULL */
    uint64_t compiler_frame; /* the stack pointer of the outermost frame in the JIT, or 0 */
};

/* An on-stack replacement keeps the frame of the code that it replaced, and its frame pointer leads to a copy
 * of that frame's link, with no return address behind it. Its returns tell how deep the old frame is. In one
 * that never returns, the link itself is the next word of that value. */
static enum frame_step step_over_replaced(struct machine_frame *frame)
{
    enum frame_step step = frame_step_by_rules(frame);
    uint64_t copy = frame->registers[REGISTER_FP], link, word;
    if (step == STEP_CALLER || !frame_read(frame, copy, &link))
        return step;
    for (uint64_t at = copy + 2 * sizeof word;
         at < MIN(link, copy + LARGEST_REPLACED_FRAME) && frame_read(frame, at, &word);
         at += 2 * sizeof word) {
        if (word != link || !frame_read(frame, at + sizeof word, &word) ||
            (!process_code_at(frame->process, word) && !process_file_at(frame->process, word)))
            continue;
        frame->caller[REGISTER_PC] = word;
        frame->caller[REGISTER_FP] = link;
        frame->caller[REGISTER_SP] = at + 2 * sizeof word;
        return STEP_CALLER;
    }
    return STEP_TRUNCATED;
}

/* The stubs between a call and its method build no frame. The runtime names them by the block, and the
 * scanner those that it adds to a block later. */
static enum frame_step step_out_of_stub(struct machine_frame *frame)
{
    enum { AARCH64_LINK_REGISTER = 30, LARGEST_HELPER = 128 };
    const char *name = frame->code->name;
    bool is_helper = !strncmp(name, "jit_", 4) && range_size(frame->code->range) <= LARGEST_HELPER;
    if (!is_helper && strncmp(name, "stub ", 5) != 0 && !strstr(name, " [stub]"))
        return STEP_PASS;
    uint64_t *caller = frame->caller,
             return_address = frame->registers[AARCH64_LINK_REGISTER % REGISTER_COUNT];
    if (HOST_MACHINE == EM_X86_64 && !frame_read(frame, caller[REGISTER_SP], &return_address))
        return STEP_PASS;
    const struct generated_function *method = process_code_at(frame->process, return_address - 1);
    if (!method || !strstr(method->name, "::"))
        return STEP_PASS;
    caller[REGISTER_PC] = return_address;
    caller[REGISTER_SP] += HOST_MACHINE == EM_X86_64 ? sizeof return_address : 0;
    frame->is_plumbing = true;
    return STEP_CALLER;
}

/* NULL for code that is no method. */
static struct dotnet_code *code_of(struct dotnet *dotnet, struct generated_function *function)
{
    if (!function->memo && !vec_reserve(&dotnet->codes, 1)) {
        dotnet->codes.items[dotnet->codes.count++] = dotnet_code_read(&dotnet->shared, function);
        function->memo = dotnet->codes.count;
    }
    struct dotnet_code *code = function->memo ? &dotnet->codes.items[function->memo - 1] : NULL;
    return code && code->root.function != FUNCTION_BY_ADDRESS ? code : NULL;
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct dotnet *dotnet = state;
    struct dotnet_code *code =
        frame->code && strstr(frame->code->name, "::") ? code_of(dotnet, frame->code) : NULL;
    if (frame->is_interrupted || !code)
        dotnet->callee = NULL;
    if (!code) {
        if (frame->is_native && strstr(frame->file->path, "/libclrjit.so"))
            dotnet->compiler_frame = frame->registers[REGISTER_SP];
        return frame->code && frame->is_interrupted ? step_out_of_stub(frame) : STEP_PASS;
    }
    dotnet_code_emit(&dotnet->shared, code, frame, dotnet->callee);
    dotnet->callee = (const char *)code->root.name.items;
    return code->tier && !strcmp(code->tier, TIER_REPLACED_ON_STACK) ? step_over_replaced(frame)
                                                                     : STEP_DEFAULT;
}

/* Unless the JIT is running a method of the program's, as it may to initialize a class. */
static void mark_compiler(struct dotnet *dotnet, struct unwound_stack *stack)
{
    static const struct source_function compiler = {.name = "[JIT compiler]", .language = DOTNET_LANGUAGE};
    size_t count = 0;
    bool is_native = true;
    for (; count < stack->count && stack->stack_pointers[count] <= dotnet->compiler_frame; count++)
        is_native &= stack->frames[count].function == FUNCTION_BY_ADDRESS;
    dotnet->compiler_frame = 0;
    if (count && is_native)
        stack_mark_activity(stack, count, process_function(dotnet->shared.process, &compiler));
}

static void finish(void *state, const struct thread_sample *sample, struct unwound_stack *stack)
{
    (void)sample;
    struct dotnet *dotnet = state;
    mark_compiler(dotnet, stack);
    activity_finder_mark(&dotnet->activities, stack);
}

static void *attach(struct recorded_process *process)
{
    const struct mapped_file *file;
    if (!process_export(process, "coreclr_initialize", &file) &&
        !process_export(process, "DotNetRuntimeInfo", &file))
        return NULL;
    struct dotnet *dotnet = mem_zalloc(sizeof *dotnet);
    if (dotnet)
        *dotnet = (struct dotnet){
            .shared = {process, .methods.target = process_target(process)},
            .activities = {activities, DOTNET_LANGUAGE, process, file, .goes_by_strings = true}};
    return dotnet;
}

static void detach(void *state)
{
    struct dotnet *dotnet = state;
    vec_each (code, &dotnet->codes)
        dotnet_code_free(code);
    vec_free(&dotnet->codes);
    hashmap_free(&dotnet->activities.by_address);
    dotnet_methods_free(&dotnet->shared.methods);
    mem_free(dotnet);
}

RUNTIME_FRAMES(dotnet, .name = "dotnet", .attach = attach, .detach = detach, .frame = decode,
               .finish = finish);
