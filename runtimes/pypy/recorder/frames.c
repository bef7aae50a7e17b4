/* PyPy's frames: steps over its generated code, and puts the frames that its walker copied among the native
 * ones. */
#include "runtimes/frames.h"

#include "cursor.h"
#include "runtimes/activities.h"
#include "runtimes/naming.h"
#include "runtimes/pypy/recorder/names.h"
#include "runtimes/pypy/vmprof.h"
#include "runtimes/walk_report.h"

enum {
    /* In a frame of generated code, from its node. */
    SAVED_FRAME_POINTER = -7 * (int)sizeof(uint64_t),
    RETURN_ADDRESS = 4 * sizeof(uint64_t),
    /* The stubs that generated code calls have small frames. */
    DEEPEST_STUB = 512,
    DEEPEST_INLINING = 64,
};

/* The walker's frames, outermost first. */
struct node_list {
    const uint8_t *bytes;
    size_t count;
    bool is_cut;
};

/* The library is stripped, but its functions have the names of PYPYLOG's sections. */
static const char *const collector[] = {"gc-minor", "gc-collect-step", NULL};
static const char *const compiler[] = {"jit-tracing", "jit-optimize", "jit-backend", NULL};
static const struct runtime_activity activities[] = {
    {"[garbage collector]", collector}, {"[JIT compiler]", compiler}, {0}};

struct pypy {
    struct activity_finder activities;
    struct pypy_names names;
    struct unwound_stack merged;
    size_t natives; /* how many of the native frames are in `merged` */
};

static struct node_list nodes_of(const struct thread_sample *sample)
{
    for (struct cursor bytes = {.at = sample->walked.bytes, .left = sample->walked.size}; bytes.left;) {
        struct walk_report report = cursor_get(&bytes, struct walk_report);
        size_t size = report.size - sizeof report, frames_size = report.depth * sizeof(struct walk_frame);
        const uint8_t *body = cursor_take(&bytes, size);
        if (body && frames_size <= size &&
            !strncmp(report.runtime.tier, PYPY_TIER, sizeof report.runtime.tier))
            return (struct node_list){body + size - frames_size, report.depth, report.result == WALK_CUT};
    }
    return (struct node_list){0};
}

static struct walk_frame node_at(struct node_list nodes, size_t index)
{
    struct walk_frame node;
    memcpy(&node, nodes.bytes + index * sizeof node, sizeof node);
    return node;
}

/* Generated code keeps no frame pointer, but its frames all have one shape. */
static enum frame_step step_over_trace(void *state, struct machine_frame *frame)
{
    (void)state;
    if (frame->file)
        return STEP_PASS;
    struct node_list nodes = nodes_of(frame->sample);
    for (size_t i = nodes.count; i--;) {
        struct walk_frame node = node_at(nodes, i);
        if (!(node.flags & WALK_COMPILED) ||
            node.anchor - VMPROF_NODE_OFFSET - frame->registers[REGISTER_SP] > DEEPEST_STUB)
            continue;
        frame->is_plumbing = true;
        frame->caller[REGISTER_SP] = node.anchor + RETURN_ADDRESS + sizeof(uint64_t);
        return frame_read(frame, node.anchor + RETURN_ADDRESS, &frame->caller[REGISTER_PC]) &&
                       frame_read(frame, node.anchor + SAVED_FRAME_POINTER, &frame->caller[REGISTER_FP])
                   ? STEP_CALLER
                   : STEP_TRUNCATED;
    }
    return STEP_PASS;
}

static void add(struct unwound_stack *stack, struct source_frame frame, uint64_t stack_pointer)
{
    stack->is_truncated |= stack->count == DEEPEST_STACK;
    if (stack->count == DEEPEST_STACK)
        return;
    stack->stack_pointers[stack->count] = stack_pointer;
    stack->frames[stack->count++] = frame;
}

/* PyPy's own functions have no names, and its stubs none that would help. */
static void add_natives_below(struct pypy *pypy, const struct unwound_stack *native, uint64_t limit)
{
    for (; pypy->natives < native->count && native->stack_pointers[pypy->natives] < limit; pypy->natives++) {
        struct source_frame frame = native->frames[pypy->natives];
        frame.is_plumbing |=
            frame.function == FUNCTION_BY_ADDRESS && range_holds(pypy->names.library->range, frame.address);
        add(&pypy->merged, frame, native->stack_pointers[pypy->natives]);
    }
}

/* The function that made an interpreter's node keeps its address in a register, which a callee soon saves. */
static uint64_t find_on_stack(struct code stack, uint64_t from, uint64_t node)
{
    for (uint64_t at = MAX(from, stack.address), word; at + sizeof word <= code_range(stack).end;
         at += sizeof word) {
        memcpy(&word, stack.bytes + (at - stack.address), sizeof word);
        if (word == node)
            return at;
    }
    return 0;
}

/* Returns the id of the outermost function, or 0. `callee` is that of the generated code that this one
 * called. */
static uint64_t add_compiled(struct pypy *pypy, struct walk_frame node, uint64_t callee, uint64_t stamp)
{
    uint64_t ids[DEEPEST_INLINING];
    size_t count = pypy_ids_at(&pypy->names, node.function, stamp, ids, COUNT_OF(ids));
    /* An inlined function that reaches a loop goes on in the code of that loop. */
    count -= count > 1 && ids[count - 1] == callee;
    for (size_t i = count; i--;)
        add(&pypy->merged,
            (struct source_frame){.function = pypy_function(&pypy->names, ids[i]),
                                  .tier = PYPY_TIER,
                                  .execution = i ? EXECUTION_INLINED : EXECUTION_COMPILED},
            node.anchor);
    return count ? ids[0] : 0;
}

static void merge(void *state, const struct thread_sample *sample, struct unwound_stack *stack)
{
    struct pypy *pypy = state;
    struct node_list nodes = nodes_of(sample);
    if (!nodes.count || !pypy_names_are_ready(&pypy->names, sample->stamp))
        return;
    struct unwound_stack *merged = &pypy->merged;
    merged->count = pypy->natives = 0;
    merged->is_truncated = nodes.is_cut;
    uint64_t place = sample->registers[REGISTER_SP], compiled = 0;
    bool is_past_copy = false;
    for (size_t i = nodes.count; i--;) {
        struct walk_frame node = node_at(nodes, i);
        if (node.flags & WALK_COMPILED) {
            add_natives_below(pypy, stack, place = node.anchor);
            compiled = add_compiled(pypy, node, compiled, sample->stamp);
            continue;
        }
        uint64_t found = is_past_copy ? 0 : find_on_stack(sample->stack, place, node.anchor);
        is_past_copy = !found && i + 1 < nodes.count;
        place = found ? found : place;
        add_natives_below(pypy, stack, is_past_copy && !stack->is_complete ? UINT64_MAX : place + 1);
        /* The interpreter's frame that went on in generated code is that code's outermost. */
        if (node.function != compiled)
            add(merged,
                (struct source_frame){.function = pypy_function(&pypy->names, node.function),
                                      .execution = EXECUTION_INTERPRETED},
                place);
        compiled = 0;
    }
    if (!nodes.is_cut)
        add_natives_below(pypy, stack, UINT64_MAX);
    stack->count = merged->count;
    stack->is_truncated = merged->is_truncated;
    memcpy(stack->frames, merged->frames, merged->count * sizeof *merged->frames);
    memcpy(stack->stack_pointers, merged->stack_pointers, merged->count * sizeof *merged->stack_pointers);
    activity_finder_mark(&pypy->activities, stack);
}

static void *attach(struct recorded_process *process)
{
    const struct mapped_file *library;
    struct pypy *pypy =
        process_export(process, "pypy_main_startup", &library) ? mem_alloc(sizeof *pypy) : NULL;
    if (!pypy)
        return NULL;
    pypy->activities =
        (struct activity_finder){activities, "Python", process, library, .goes_by_strings = true};
    pypy_names_open(&pypy->names, process, library);
    return pypy;
}

static void detach(void *state)
{
    struct pypy *pypy = state;
    pypy_names_close(&pypy->names);
    hashmap_free(&pypy->activities.by_address);
    mem_free(pypy);
}

RUNTIME_FRAMES(pypy, .name = "pypy", .attach = attach, .detach = detach, .frame = step_over_trace,
               .finish = merge);

RUNTIME_NAMING(pypy, .language = "Python", .files = "pypy pypy[0-9]* pypy*-c libpypy*");
