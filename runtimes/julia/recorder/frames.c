/* Julia's frames, from the DWARF that it keeps for its own backtraces: functions, inlined calls and lines. */
#include "runtimes/frames.h"

#include "runtimes/activities.h"
#include "runtimes/frame_cache.h"
#include "runtimes/julia/recorder/jit_objects.h"

#include <limits.h>
#include <stdio.h>

#define SHARED_FOLDER "share/julia/"

enum { DEEPEST_INLINING = 128 };

/* Finalizers, which are the program's, run outside of these. */
static const char *const collector[] = {"_jl_gc_collect", "gc_threadfun", NULL};
static const char *const compiler[] = {"jl_compile_method_internal", "jl_type_infer", NULL};
static const struct runtime_activity activities[] = {
    {"[garbage collector]", collector}, {"[JIT compiler]", compiler}, {0}};

struct julia {
    struct recorded_process *process;
    struct activity_finder activities;
    char prefix[PATH_MAX]; /* of the installation, with a slash; empty if unknown */
    struct jit_objects objects;
    size_t searched_files;
    struct frame_cache cache; /* Julia frees no code */
};

/* By their bytes, which processes share: indexing the system image takes tens of milliseconds. */
static struct hashmap images;

static struct debug_info *image_info(const struct mapped_file *file)
{
    struct code bytes = mapped_file_bytes(file);
    const struct hashmap_entry *known = hashmap_find(&images, (uintptr_t)bytes.bytes);
    if (known)
        return known->pointer;
    struct debug_info *info = debug_info_open_file(bytes);
    hashmap_put(&images, (struct hashmap_entry){(uintptr_t)bytes.bytes, .pointer = info});
    return info;
}

/* Julia's own files are named relative to base/, or by where they lay when it was built. */
static const char *installed_path(const struct julia *julia, const char *file, char *out, size_t size)
{
    const char *shared = strstr(file, SHARED_FOLDER), *suffix = strrchr(file, '.');
    file += strncmp(file, "./", 2) ? 0 : 2;
    bool is_in_base = !shared && *file != '/' && suffix && !strcmp(suffix, ".jl");
    if (!*julia->prefix || (!is_in_base && !shared))
        return file;
    int length = snprintf(out, size, "%s%s%s", julia->prefix, shared ? "" : SHARED_FOLDER "base/",
                          shared ? shared : file);
    return (size_t)length < size ? out : file;
}

static enum function_role role_of(const char *name, const char *file)
{
    static const char *const start_up[] = {"_start",   "exec_options",   "include",
                                           "_include", "include_string", "eval"};
    for (size_t i = 0; file && i < COUNT_OF(start_up); i++)
        if (!strcmp(name, start_up[i]) && strstr(file, SHARED_FOLDER "base/"))
            return ROLE_PLUMBING;
    return strcmp(name, "macro expansion") ? ROLE_PROGRAM : ROLE_PLUMBING;
}

static struct source_frame frame_for(struct julia *julia, struct source_position position, bool is_inlined)
{
    /* LLVM would take an inlined function for the one that was compiled, so Julia adds a semicolon. */
    char name[NAME_MAX + 1], path[PATH_MAX];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(position.name, ";"), position.name);
    const char *file = position.file ? installed_path(julia, position.file, path, sizeof path) : NULL;
    struct source_function function = {
        .name = name, .file = file, .language = "Julia", .role = role_of(name, file)};
    return (struct source_frame){.function = process_function(julia->process, &function),
                                 .line = position.line,
                                 .execution = is_inlined ? EXECUTION_INLINED : EXECUTION_COMPILED};
}

/* Which library defines the descriptor that Julia's LLVM uses depends on the build. */
static void find_descriptors(struct julia *julia)
{
    struct file_symbol symbol;
    for (const struct mapped_file *file; (file = process_file(julia->process, julia->searched_files));
         julia->searched_files++)
        if ((strstr(file->path, "/libjulia") || strstr(file->path, "/libLLVM")) &&
            mapped_file_symbol(file, "__jit_debug_descriptor", &symbol))
            vec_push(&julia->objects.lists, (struct jit_object_list){.descriptor = symbol.range.start});
}

static void look_up(struct julia *julia, const struct machine_frame *frame)
{
    struct debug_info *info = frame->file ? image_info(frame->file) : NULL;
    uint64_t address = frame->address - (info ? frame->file->bias : 0);
    if (!info && (frame->code || !frame->file)) {
        find_descriptors(julia);
        info = jit_objects_find(&julia->objects, address);
    }
    struct source_position positions[DEEPEST_INLINING];
    size_t count = info ? debug_info_look_up(info, address, positions, COUNT_OF(positions)) : 0;
    while (count--)
        frame_cache_push(&julia->cache, frame_for(julia, positions[count], count > 0));
    frame_cache_settle(&julia->cache, frame->address);
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct julia *julia = state;
    if (!frame_cache_has(&julia->cache, frame->address))
        look_up(julia, frame);
    return frame_cache_emit(&julia->cache, frame) ? STEP_DEFAULT : STEP_PASS;
}

/* The library that we attach to loads the one with the runtime in it. */
static void finish(void *state, const struct thread_sample *sample, struct unwound_stack *stack)
{
    (void)sample;
    struct julia *julia = state;
    if (julia->activities.file || process_export(julia->process, "jl_type_infer", &julia->activities.file))
        activity_finder_mark(&julia->activities, stack);
}

static void *attach(struct recorded_process *process)
{
    const struct mapped_file *library;
    struct julia *julia =
        process_export(process, "jl_ver_major", &library) ? mem_zalloc(sizeof *julia) : NULL;
    if (!julia)
        return NULL;
    julia->process = process;
    julia->activities = (struct activity_finder){activities, "Julia", process, .is_self_hosted = true};
    julia->objects.target = process_target(process);
    const char *last = NULL;
    for (const char *at = library->path; (at = strstr(at, "/lib")) && strchr(at + 1, '/'); at++)
        last = at;
    if (last)
        snprintf(julia->prefix, sizeof julia->prefix, "%.*s/", (int)(last - library->path), library->path);
    return julia;
}

static void detach(void *state)
{
    struct julia *julia = state;
    jit_objects_free(&julia->objects);
    frame_cache_free(&julia->cache);
    hashmap_free(&julia->activities.by_address);
    mem_free(julia);
}

RUNTIME_FRAMES(julia, .name = "julia", .attach = attach, .detach = detach, .frame = decode, .finish = finish);
