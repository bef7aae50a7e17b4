/* The Dart VM's frames. Each holds its Code object below the frame pointer, and that leads to the function,
 * the calls that were inlined into it and their lines. Nothing runs in the host. */
#include "runtimes/frames.h"

#include "hash.h"
#include "os/machine.h"
#include "rangemap.h"
#include "runtimes/activities.h"
#include "runtimes/dart/recorder/heap.h"
#include "runtimes/dart/recorder/source_map.h"
#include "runtimes/dart/recorder/vm_symbols.h"
#include "runtimes/frame_cache.h"
#include "runtimes/naming.h"

/* The collector may free code, or move its object. Each check of that is a system call. */
#define TRUSTED_TIME (100 * MILLISECOND)

enum { FAILURES_BEFORE_WARNING = 1000 };

static const char *const collector[] = {
    "::Heap::Collect", "Scavenge", "MarkTask::", "Sweep", "CompactorTask::", NULL};
static const char *const compiler[] = {"::Compiler::Compile", "::CompileFunctionHelper", NULL};
static const struct runtime_activity activities[] = {
    {"[garbage collector]", collector}, {"[JIT compiler]", compiler}, {0}};

struct known_function {
    uint32_t number;                  /* FUNCTION_BY_ADDRESS if it has no name */
    const struct dart_script *script; /* or NULL */
};

struct known_code {
    struct dart_code code;
    uint64_t value, checked; /* its object, and the stamp at which that was last seen to be it */
    struct known_function root;
    struct VEC(struct known_function) inlined;
    struct frame_cache cache;
};

struct dart {
    struct recorded_process *process;
    struct dart_heap heap;
    struct rangemap codes;  /* to a struct known_code */
    struct hashmap scripts; /* by object and path, to a struct dart_script */
    struct hashmap natives; /* addresses in files at which no Dart code is */
    unsigned failures;
    const struct mapped_file *vm;
    struct vm_symbols symbols;
    struct frame_cache vm_cache;
    struct activity_finder activities;
};

static const struct dart_script *script_at(struct dart *dart, uint64_t value)
{
    struct dart_script *script = mem_alloc(sizeof *script);
    if (!script || !dart_read_script(&dart->heap, value, script)) {
        mem_free(script);
        return NULL;
    }
    struct hashmap_entry *entry =
        hashmap_add(&dart->scripts, hash_bytes(script->path.items, script->path.count) + value);
    if (entry && !entry->pointer) {
        dart_read_lines(&dart->heap, value, script);
        return entry->pointer = script;
    }
    dart_script_free(script);
    mem_free(script);
    return entry ? entry->pointer : NULL;
}

static struct known_function function_at(struct dart *dart, uint64_t value)
{
    struct dart_function read;
    if (!dart_read_function(&dart->heap, value, &read))
        return (struct known_function){FUNCTION_BY_ADDRESS, NULL};
    const struct dart_script *script = script_at(dart, read.script);
    struct source_function function = {.name = (const char *)read.name.items,
                                       .file = script ? (const char *)script->path.items : NULL,
                                       .language = "Dart",
                                       .role = read.is_forwarder ? ROLE_PLUMBING : ROLE_PROGRAM};
    uint32_t number = process_function(dart->process, &function);
    vec_free(&read.name);
    return (struct known_function){number, script};
}

static void forget(struct known_code *known)
{
    dart_code_free(&known->code);
    vec_free(&known->inlined);
    frame_cache_free(&known->cache);
    mem_free(known);
}

/* All functions are read at once, since the collector may move them later. */
static struct known_code *learn(struct dart *dart, uint64_t value, uint64_t address, uint64_t stamp)
{
    struct dart_code code;
    if (!dart_read_code(&dart->heap, value, address, &code))
        return NULL;
    for (struct range_entry *old; (old = rangemap_overlap(&dart->codes, code.range));) {
        forget(old->pointer);
        rangemap_remove(&dart->codes, old->range.start);
    }
    struct known_code *known = mem_zalloc(sizeof *known);
    if (!known || rangemap_insert(&dart->codes, (struct range_entry){code.range, .pointer = known})) {
        dart_code_free(&code);
        mem_free(known);
        return NULL;
    }
    *known = (struct known_code){code, value, stamp, .root = function_at(dart, code.owner)};
    if (known->root.number == FUNCTION_BY_ADDRESS) {
        struct source_function stub = {.name = "[Dart stub]", .language = "Dart", .role = ROLE_PLUMBING};
        known->root.number = process_function(dart->process, &stub);
    }
    vec_each (function, &code.inlined)
        vec_push(&known->inlined, function_at(dart, *function));
    return known;
}

static bool is_current(struct dart *dart, struct known_code *known, uint64_t stamp)
{
    if (stamp < known->checked + TRUSTED_TIME)
        return true;
    /* A process that is gone has freed nothing that we could see. */
    uint64_t word;
    if (!dart_code_is_at(&dart->heap, known->value, &known->code) &&
        target_read_all(dart->heap.target, known->code.range.start, &word, sizeof word))
        return false;
    known->checked = stamp;
    return true;
}

static struct known_code *known_at(struct dart *dart, uint64_t address, uint64_t stamp)
{
    const struct range_entry *entry = rangemap_at(&dart->codes, address);
    return entry && is_current(dart, entry->pointer, stamp) ? entry->pointer : NULL;
}

/* Until a function has built its frame, and in a stub that builds none, a register holds the object. */
static struct known_code *find_code(struct dart *dart, const struct machine_frame *frame, uint64_t marker)
{
    uint64_t stamp = frame->sample->stamp;
    struct known_code *known = known_at(dart, frame->address, stamp);
    if (known || (frame->is_native && hashmap_find(&dart->natives, frame->address)))
        return known;
    known = learn(dart, marker, frame->address, stamp);
    for (size_t i = 0; !known && frame->is_interrupted && !frame->is_native && i < REGISTER_COUNT; i++)
        known = learn(dart, frame->registers[i], frame->address, stamp);
    if (!known && frame->is_native && !frame->is_interrupted)
        hashmap_add(&dart->natives, frame->address);
    if (!known && !frame->file && !dart->heap.class_shift && ++dart->failures == FAILURES_BEFORE_WARNING)
        process_warn(dart->process,
                     "cannot verify how this Dart VM lays out its objects, so its functions have no names");
    return known;
}

/* On x86-64, code with no frame has a return address on top, which leads into the code whose frame it is. */
static bool step_without_frame(struct dart *dart, struct machine_frame *frame, uint64_t marker)
{
    uint64_t stamp = frame->sample->stamp, address;
    if (HOST_MACHINE != EM_X86_64 || !frame->is_interrupted || frame->is_native ||
        !frame_read(frame, frame->registers[REGISTER_SP], &address))
        return false;
    const struct known_code *caller =
        known_at(dart, address - 1, stamp) ?: learn(dart, marker, address - 1, stamp);
    if (!caller || caller->value != marker)
        return false;
    frame->caller[REGISTER_PC] = address;
    frame->caller[REGISTER_SP] += sizeof address;
    return true;
}

static void look_up(struct known_code *known, uint64_t address)
{
    struct dart_position positions[DEEPEST_DART_INLINING];
    struct cursor map = {.at = known->code.source_map.items, .left = known->code.source_map.count};
    const char *tier = !known->root.script ? NULL : known->code.is_optimized ? "optimized" : "unoptimized";
    for (size_t i = source_map_look_up(map, address - known->code.range.start, positions); i--;) {
        uint32_t index = positions[i].function;
        struct known_function function = !i                             ? known->root
                                         : index < known->inlined.count ? known->inlined.items[index]
                                                                        : (struct known_function){0};
        if (function.number != FUNCTION_BY_ADDRESS)
            frame_cache_push(
                &known->cache,
                (struct source_frame){
                    .function = function.number,
                    .line = function.script ? dart_script_line(function.script, positions[i].offset) : 0,
                    .tier = tier,
                    .execution = i ? EXECUTION_INLINED : EXECUTION_COMPILED});
    }
    frame_cache_settle(&known->cache, address);
}

/* What runs an isolate's messages, and what lies between Dart and the VM's own work. */
static bool is_plumbing(const char *name)
{
    static const char *const parts[] = {"::ThreadStart", "::ThreadPool::",       "MessageHandler",
                                        "::DartEntry::", "::DartLibraryCalls::", "::NativeEntry::"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

static const char *vm_symbol_at(void *state, uint64_t address)
{
    struct dart *dart = state;
    return vm_symbols_at(&dart->symbols, address - dart->vm->bias);
}

static enum frame_step name_vm_frame(struct dart *dart, struct machine_frame *frame)
{
    if (!frame_cache_has(&dart->vm_cache, frame->address)) {
        struct source_function function = {.name = vm_symbol_at(dart, frame->address)};
        function.role = function.name && is_plumbing(function.name) ? ROLE_PLUMBING : ROLE_PROGRAM;
        if (function.name)
            frame_cache_push(&dart->vm_cache,
                             (struct source_frame){.function = process_function(dart->process, &function)});
        frame_cache_settle(&dart->vm_cache, frame->address);
    }
    return frame_cache_emit(&dart->vm_cache, frame) ? STEP_DEFAULT : STEP_PASS;
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct dart *dart = state;
    if (frame->file == dart->vm && dart->symbols.count)
        return name_vm_frame(dart, frame);
    uint64_t marker = 0, slot = frame->registers[REGISTER_FP] - sizeof marker;
    if (slot >= frame->registers[REGISTER_SP] && slot < code_range(frame->sample->stack).end)
        frame_read(frame, slot, &marker);
    /* First, since learning of one stretch of code may end another. */
    bool is_frameless = step_without_frame(dart, frame, marker);
    struct known_code *known = find_code(dart, frame, marker);
    if (known && !frame_cache_has(&known->cache, frame->address))
        look_up(known, frame->address);
    if (known)
        frame_cache_emit(&known->cache, frame);
    if (is_frameless) {
        frame->is_plumbing = true;
        return STEP_CALLER;
    }
    /* Code that cannot be read has a frame all the same if it calls, and the dump may not have it yet. */
    if (!known)
        return !frame->is_interrupted && !frame->is_native && marker & 1 ? frame_step_by_pointer(frame)
                                                                         : STEP_PASS;
    return marker == known->value ? frame_step_by_pointer(frame) : STEP_DEFAULT;
}

static void finish(void *state, const struct thread_sample *sample, struct unwound_stack *stack)
{
    (void)sample;
    activity_finder_mark(&((struct dart *)state)->activities, stack);
}

static void *attach(struct recorded_process *process)
{
    const struct mapped_file *vm;
    struct dart *dart = process_export(process, "Dart_Initialize", &vm) ? mem_zalloc(sizeof *dart) : NULL;
    if (!dart)
        return NULL;
    *dart = (struct dart){.process = process, .heap.target = process_target(process), .vm = vm};
    vm_symbols_read(&dart->symbols, vm, process_pid(process));
    dart->activities =
        (struct activity_finder){activities, "Dart", process, vm, .symbol_at = vm_symbol_at, .context = dart};
    return dart;
}

static void detach(void *state)
{
    struct dart *dart = state;
    rangemap_each (entry, &dart->codes, ALL_ADDRESSES)
        forget(entry->pointer);
    hashmap_each (entry, &dart->scripts) {
        dart_script_free(entry->pointer);
        mem_free(entry->pointer);
    }
    rangemap_free(&dart->codes);
    hashmap_free(&dart->scripts);
    hashmap_free(&dart->natives);
    hashmap_free(&dart->activities.by_address);
    vec_free(&dart->symbols.file);
    frame_cache_free(&dart->vm_cache);
    mem_free(dart);
}

/* The VM frees its heap before it exits, so late samples would have no names. */
RUNTIME_FRAMES(dart, .name = "dart", .is_urgent = true, .attach = attach, .detach = detach, .frame = decode,
               .finish = finish);

RUNTIME_NAMING(dart, .language = "Dart", .files = "dart dartvm dartaotruntime");
