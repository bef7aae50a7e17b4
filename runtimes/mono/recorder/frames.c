/* Mono's frames, by the names and lines that its part in the host reported. Its executable is mostly
 * stripped, so the notes say when native frames are the collector's or the compiler's. */
#include "runtimes/frames.h"

#include "runtimes/mark_activity.h"
#include "runtimes/mono/activity.h"
#include "runtimes/naming.h"

#define LANGUAGE ".NET"

/* Neither the collector nor the compiler goes this deep, and no two threads' stacks lie this close. */
enum { SAME_STACK = 128 << 10 };

struct mono {
    struct recorded_process *process;
    struct VEC(struct mono_note) activities; /* under way, oldest first */
    uint32_t markers[2];                     /* by enum mono_activity */
};

/* "Shop.Orders`1/Line<int>:Parse<string> (int)" becomes "Shop.Orders.Line.Parse". Brackets that the compiler
 * put at the start of a name, as in "<Main>m__0", stay. */
static bool split_name(const char *name, struct name_fields *fields)
{
    const char *colon = strchr(name, ':');
    if (*name == '(' || !colon || colon[1] == ':')
        return false;
    bool in_arity = false;
    for (int depth = 0; *name && (depth || *name != ' '); name++) {
        bool starts_part = !fields->name.count || fields->name.items[fields->name.count - 1] == '.';
        in_arity = *name == '`' || (in_arity && *name >= '0' && *name <= '9');
        if (*name == '<' && (depth || !starts_part))
            depth++;
        else if (*name == '>' && depth)
            depth--;
        else if (!depth && !in_arity &&
                 bytes_printf(&fields->name, "%c", *name == ':' || *name == '/' ? '.' : *name))
            return false;
    }
    return fields->name.count > 0;
}

static uint32_t number_function(struct mono *mono, const struct generated_function *code)
{
    struct name_fields fields = {0};
    struct source_function function = {.language = LANGUAGE};
    uint32_t number = FUNCTION_BY_ADDRESS;
    if (split_name(code->name, &fields)) {
        function.name = (const char *)fields.name.items;
        function.first_line = process_code_line(mono->process, code, code->range.start, &function.file);
        function.file = function.first_line ? function.file : NULL;
        number = process_function(mono->process, &function);
    }
    vec_free(&fields.name);
    return number;
}

static bool leads_to_code(struct machine_frame *frame, enum frame_step step)
{
    return step == STEP_CALLER && process_code_at(frame->process, frame->caller[REGISTER_PC] - 1);
}

/* The trampolines into the runtime are older than our profiler, so they have no names. They take a word off
 * the stack before they build a frame, which their bytes do not bear out. */
static enum frame_step step_over_trampoline(struct machine_frame *frame)
{
    if (frame->is_interrupted || leads_to_code(frame, frame_step_by_rules(frame)))
        return STEP_PASS;
    memcpy(frame->caller, frame->registers, sizeof frame->caller);
    frame->is_plumbing = leads_to_code(frame, frame_step_by_pointer(frame));
    return frame->is_plumbing ? STEP_CALLER : STEP_PASS;
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct mono *mono = state;
    if (!frame->code)
        return STEP_PASS;
    if (!frame->code->memo)
        frame->code->memo = (uint64_t)number_function(mono, frame->code) + 1;
    uint32_t function = frame->code->memo - 1;
    if (function == FUNCTION_BY_ADDRESS)
        return step_over_trampoline(frame);
    const char *file;
    frame_emit(frame, (struct source_frame){
                          .function = function,
                          .line = process_code_line(mono->process, frame->code, frame->address, &file),
                          .tier = frame->file ? "AOT" : "JIT",
                          .execution = EXECUTION_COMPILED});
    return STEP_DEFAULT;
}

static bool is_near(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b) < SAME_STACK;
}

/* A method that was compiled ahead of time ends an activity that never started. Unlike the end of one around
 * it, that lies deeper in the stack than the start. */
static void take_note(void *state, uint64_t stamp, const uint8_t *bytes, size_t size)
{
    enum { SAME_CALLER = 1024 };
    (void)stamp;
    struct mono *mono = state;
    struct mono_note note;
    if (size != sizeof note)
        return;
    memcpy(&note, bytes, size);
    size_t kept = 0;
    vec_each (activity, &mono->activities)
        if (activity->activity != note.activity || !is_near(activity->stack, note.stack) ||
            activity->stack > note.stack + SAME_CALLER)
            mono->activities.items[kept++] = *activity;
    mono->activities.count = kept;
    if (note.starts && note.activity < COUNT_OF(mono->markers))
        vec_push(&mono->activities, note);
}

/* Names the native frames under the innermost method, if that method is what waits for the activity. */
static void mark_activity(void *state, const struct thread_sample *sample, struct unwound_stack *stack)
{
    struct mono *mono = state;
    const struct mono_note *found = NULL;
    vec_each (activity, &mono->activities)
        found = is_near(activity->stack, sample->registers[REGISTER_SP]) ? activity : found;
    size_t natives = 0;
    while (found && natives < stack->count && stack->frames[natives].function == FUNCTION_BY_ADDRESS)
        natives++;
    if (natives && natives < stack->count && stack->stack_pointers[natives] >= found->stack)
        stack_mark_activity(stack, natives, mono->markers[found->activity]);
}

static void *attach(struct recorded_process *process)
{
    static const char *const markers[] = {
        [MONO_COLLECTING] = "[garbage collector]", [MONO_COMPILING] = "[JIT compiler]"};
    struct mono *mono =
        process_export(process, "mono_profiler_create", NULL) ? mem_zalloc(sizeof *mono) : NULL;
    if (!mono)
        return NULL;
    mono->process = process;
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        mono->markers[i] =
            process_function(process, &(struct source_function){.name = markers[i], .language = LANGUAGE});
    return mono;
}

static void detach(void *state)
{
    struct mono *mono = state;
    vec_free(&mono->activities);
    mem_free(mono);
}

RUNTIME_FRAMES(mono, .name = "mono", .attach = attach, .detach = detach, .note = take_note, .frame = decode,
               .finish = mark_activity);

RUNTIME_NAMING(mono, .language = LANGUAGE, .files = "mono mono-sgen mono-boehm libmonosgen* libmonoboehm*",
               .plumbing = "(wrapper?* (trampoline)*", .split_name = split_name);
