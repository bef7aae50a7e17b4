/* The attaching of runtimes to a process, and the services that they get. */
#include "cli/record/unwind/process.h"

#include "cli/intern.h"
#include "cli/record/stack_holes.h"
#include "cli/record/unwind/code_mappings.h"
#include "cli/record/unwind/jit_code.h"
#include "cli/record/unwind/native_file.h"
#include "cli/record/unwind/unwinder.h"
#include "cli/terminal.h"
#include "os/settings.h"

#include <unistd.h>

struct recorded_process {
    struct recording_writer *writer;
    struct hosts *hosts;
    uint32_t pid;
    struct target *target; /* once it was asked for */
    struct code_mappings mappings;
    size_t files_offered; /* how many there were when the runtimes were last tried; SIZE_MAX at first */
    struct jit_code jit;
    struct hashmap callees; /* calls.c fills it, with blocks of mem_alloc */
    struct attached_runtimes runtimes;
    struct hashmap functions; /* by number: how often its runtimes hold it */
    struct hashmap copy_ends; /* those that were tried for a hole */
};

/* By their addresses. */
static struct hashmap open_processes;

/* Weak, since a test may link no runtime. */
extern const struct runtime_frames *const __start_jitspy_frames[] __attribute__((weak));
extern const struct runtime_frames *const __stop_jitspy_frames[] __attribute__((weak));

static struct recorded_process *new_process(struct recording_writer *writer, struct hosts *hosts,
                                            uint32_t pid, uint64_t since, struct live_dump *inherited)
{
    struct recorded_process *process = must_have(mem_alloc(sizeof *process));
    *process = (struct recorded_process){
        .writer = writer,
        .hosts = hosts,
        .pid = pid,
        .files_offered = SIZE_MAX,
        .jit = {.dump = live_dump_open(recording_jit_folder(writer), pid, since, inherited)}};
    must(hashmap_put(&open_processes, (struct hashmap_entry){(uintptr_t)process, {process}}));
    return process;
}

struct recorded_process *process_open(struct recording_writer *writer, struct hosts *hosts, uint32_t pid,
                                      uint64_t since)
{
    return new_process(writer, hosts, pid, since, NULL);
}

static void forget_callees(struct recorded_process *process)
{
    hashmap_each (entry, &process->callees)
        mem_free(entry->pointer);
    hashmap_free(&process->callees);
}

void process_close(struct recorded_process *process)
{
    if (!process)
        return;
    vec_each (runtime, &process->runtimes)
        if (runtime->part->detach)
            runtime->part->detach(runtime->state);
    vec_free(&process->runtimes);
    code_mappings_free(&process->mappings);
    jit_code_free(&process->jit);
    forget_callees(process);
    hashmap_free(&process->copy_ends);
    target_close(process->target);
    hashmap_free(&process->functions);
    hashmap_remove(&open_processes, (uintptr_t)process);
    mem_free(process);
}

bool process_map(struct recorded_process *process, struct range range, uint64_t offset,
                 const struct held_file *held)
{
    bool is_news = code_mappings_add(&process->mappings, range, offset, held);
    if (is_news && held)
        forget_callees(process);
    return is_news;
}

struct hashmap *process_callees(struct recorded_process *process)
{
    return &process->callees;
}

static void *state_of(const struct recorded_process *process, const struct runtime_frames *part)
{
    vec_each (runtime, &process->runtimes)
        if (runtime->part == part)
            return runtime->state;
    return NULL;
}

/* Returns the state of `part`, or NULL if its runtime is not there. */
static void *attach(struct recorded_process *process, const struct runtime_frames *part)
{
    void *state = state_of(process, part);
    if (state || (part->name && !names_allow(getenv("JITSPY_NAMES"), part->name)))
        return state;
    state = part->attach(process);
    if (state)
        must(vec_push(&process->runtimes, (struct attached_runtime){part, state}));
    return state;
}

static void take_note(void *context, uint64_t stamp, const struct jitdump_note *note)
{
    for (const struct runtime_frames *const *part = __start_jitspy_frames; part < __stop_jitspy_frames;
         part++) {
        if (!(*part)->note || !(*part)->name || strcmp((*part)->name, note->runtime) != 0)
            continue;
        void *state = attach(context, *part);
        if (state)
            (*part)->note(state, stamp, note->bytes, note->size);
    }
}

const struct attached_runtimes *process_advance(struct recorded_process *process, uint64_t stamp)
{
    live_dump_advance(process->jit.dump, stamp, (struct note_sink){process, take_note});
    if (process->files_offered != process->mappings.files.count)
        for (const struct runtime_frames *const *part = __start_jitspy_frames; part < __stop_jitspy_frames;
             part++)
            attach(process, *part);
    process->files_offered = process->mappings.files.count;
    return &process->runtimes;
}

bool process_is_urgent(struct recorded_process *process)
{
    bool has_news = process->files_offered != process->mappings.files.count;
    for (const struct runtime_frames *const *part = __start_jitspy_frames; part < __stop_jitspy_frames;
         part++)
        if ((*part)->is_urgent && (has_news ? attach(process, *part) : state_of(process, *part)))
            return true;
    return false;
}

struct recorded_process *process_fork(struct recorded_process *parent, uint32_t pid, uint64_t stamp)
{
    live_dump_advance(parent->jit.dump, stamp, (struct note_sink){parent, take_note});
    struct recorded_process *child = new_process(parent->writer, parent->hosts, pid, stamp, parent->jit.dump);
    code_mappings_inherit(&child->mappings, &parent->mappings);
    vec_each (runtime, &parent->runtimes) {
        void *state = runtime->part->fork ? runtime->part->fork(runtime->state, child) : NULL;
        if (state)
            must(vec_push(&child->runtimes, (struct attached_runtime){runtime->part, state}));
    }
    if (child->runtimes.count)
        hashmap_each (held, &parent->functions)
            must(hashmap_put(&child->functions, *held));
    return child;
}

void processes_catch_up(uint64_t cutoff)
{
    hashmap_each (entry, &open_processes) {
        struct recorded_process *process = entry->pointer;
        for (struct live_dump *dump = process->jit.dump; dump; dump = dump->parent)
            live_dump_read(dump);
        live_dump_advance(process->jit.dump, cutoff, (struct note_sink){process, take_note});
    }
}

void processes_forget(struct recording_writer *writer, const struct hashmap *pids)
{
    static unsigned round;
    struct hashmap held = {0};
    round++;
    hashmap_each (entry, &open_processes) {
        struct recorded_process *process = entry->pointer;
        for (struct live_dump *dump = process->jit.dump; dump; dump = dump->parent)
            if (hashmap_find(pids, dump->pid))
                live_dump_reload(dump, round);
        jit_code_renumber(&process->jit);
        forget_callees(process);
        hashmap_free(&process->copy_ends);
        hashmap_each (function, &process->functions)
            must_have(hashmap_add(&held, function->key));
    }
    recording_keep_functions(writer, &held);
    hashmap_free(&held);
}

/* What passes for the top of a truncated stack may be a hole. */
static void look_for_hole(struct recorded_process *process, uint64_t end)
{
    if (end % getpagesize() || hashmap_find(&process->copy_ends, end))
        return;
    must_have(hashmap_add(&process->copy_ends, end));
    stack_holes_fill(process_target(process), end);
}

void process_record_sample(struct recorded_process *process, const struct thread_sample *sample)
{
    struct unwound_stack stack;
    unwind_sample(process, sample, &stack);
    if (stack.is_truncated && sample->has_stack_top)
        look_for_hole(process, code_range(sample->stack).end);
    struct sample_header header = {sample->stamp, sample->weight, process->pid,
                                   sample->tid,   sample->state,  stack.is_truncated};
    recording_sample(process->writer, header, stack.frames, stack.count);
}

enum code_evidence process_locate(struct recorded_process *process, struct machine_frame *frame)
{
    const struct code_site *site = code_mappings_site(&process->mappings, frame->address);
    frame->file = site->file;
    frame->file_offset = site->file_offset;
    frame->is_native = site->is_native;
    frame->code = jit_code_at(&process->jit, frame->address);
    if (frame->code || frame->is_native || (frame->file && !native_file_is_elf(frame->file->contents)))
        return CODE_KNOWN;
    return site->is_executable ? CODE_POSSIBLE : CODE_NONE;
}

const struct cfi_rule *frame_rule(const struct machine_frame *frame)
{
    struct code_site *site = code_mappings_site(&frame->process->mappings, frame->address);
    if (site->is_native && !site->has_rule)
        site->rule = native_file_rule(site->file->contents, site->file_offset);
    site->has_rule = true;
    return site->rule || !frame->code ? site->rule : generated_function_rule(frame->code, frame->address);
}

uint32_t process_code_line(struct recorded_process *process, const struct generated_function *code,
                           uint64_t address, const char **file)
{
    (void)process;
    return generated_function_line(code, address, file);
}

struct code process_code_bytes(struct recorded_process *process, const struct generated_function *code)
{
    (void)process;
    return generated_function_bytes(code);
}

struct generated_function *process_code_at(struct recorded_process *process, uint64_t address)
{
    return jit_code_at(&process->jit, address);
}

const struct mapped_file *process_file_at(struct recorded_process *process, uint64_t address)
{
    return code_mappings_site(&process->mappings, address)->file;
}

const struct mapped_file *process_file(struct recorded_process *process, size_t index)
{
    return index < process->mappings.files.count ? process->mappings.files.items[index] : NULL;
}

uint64_t process_export(struct recorded_process *process, const char *name, const struct mapped_file **out)
{
    struct file_symbol symbol;
    vec_each (file, &process->mappings.files) {
        if (!symbol_table_find(native_file_exports((*file)->contents), name, &symbol) ||
            process_file_at(process, (*file)->range.start) != *file)
            continue;
        if (out)
            *out = *file;
        return symbol.range.start + (*file)->bias;
    }
    return 0;
}

static size_t read_nothing(struct target *target, uint64_t address, void *out, size_t size)
{
    (void)target, (void)address, (void)out, (void)size;
    return 0;
}

static int refresh_nothing(struct target *target)
{
    (void)target;
    return -ESRCH;
}

static bool find_nothing(struct target *target, uint64_t address, int prot, struct mapping *mapping)
{
    (void)target, (void)address, (void)prot, (void)mapping;
    return false;
}

static void close_nothing(struct target *target)
{
    (void)target;
}

struct target *process_target(struct recorded_process *process)
{
    static const struct target_calls calls = {.read = read_nothing,
                                              .refresh_mappings = refresh_nothing,
                                              .find_mapping = find_nothing,
                                              .close = close_nothing};
    static struct target unreadable = {.calls = &calls};
    if (!process->target)
        process->target = hosts_open_target(process->hosts, process->pid) ?: &unreadable;
    return process->target;
}

uint32_t process_pid(const struct recorded_process *process)
{
    return process->pid;
}

uint32_t process_function(struct recorded_process *process, const struct source_function *function)
{
    uint32_t number = recording_function(process->writer, function);
    process_hold_function(process, number);
    return number;
}

void process_hold_function(struct recorded_process *process, uint32_t number)
{
    struct hashmap_entry *held = must_have(hashmap_add(&process->functions, number));
    held->number++;
}

void process_release_function(struct recorded_process *process, uint32_t number)
{
    struct hashmap_entry *held = hashmap_find(&process->functions, number);
    if (held && !--held->number)
        hashmap_remove(&process->functions, number);
}

void process_warn(struct recorded_process *process, const char *format, ...)
{
    static struct intern said;
    char *text;
    va_list args;
    va_start(args, format);
    must(vasprintf(&text, format, args));
    va_end(args);
    uint32_t before = intern_count(&said);
    if (intern_text(&said, text) == before)
        say("process %u: %s", process->pid, text);
    free(text);
}
