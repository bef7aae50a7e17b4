/* Reads the walkers' reports in a sample, keeps the functions that they describe, and calls the splicer. The
 * bytes come from a host's memory, which any bug there may have spoilt. */
#include "cli/record/splice.h"

#include "cli/terminal.h"
#include "cursor.h"
#include "hashmap.h"
#include "runtimes/walk_namer.h"
#include "runtimes/walk_report.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Samples in an interpreter. CPython and Ruby are learned in the first one that finds a program running. */
enum { LONGEST_LEARNING = 200 };

struct walked_process {
    struct recorded_process *process;
    struct hashmap functions, older_functions; /* from an id to the recording's number */
    uint32_t generation;
    bool has_frames;
    unsigned unverified; /* samples in the interpreter whose walker was still learning */
    struct walk_runtime unverified_runtime;
};

static void *attach(struct recorded_process *process)
{
    struct walked_process *state = must_have(mem_zalloc(sizeof *state));
    state->process = process;
    return state;
}

static void detach(void *context)
{
    struct walked_process *state = context;
    if (!state->has_frames && state->unverified >= LONGEST_LEARNING)
        process_warn(state->process, "cannot verify how this %s lays out its frames: its stacks are native",
                     state->unverified_runtime.language);
    hashmap_free(&state->functions);
    hashmap_free(&state->older_functions);
    mem_free(state);
}

static void follow_generation(struct walked_process *state, uint32_t generation)
{
    if ((int32_t)(generation - state->generation) <= 0)
        return;
    hashmap_each (entry, &state->older_functions)
        process_release_function(state->process, entry->number);
    hashmap_free(&state->older_functions);
    state->older_functions = state->functions;
    state->functions = (struct hashmap){0};
    state->generation = generation;
}

static uint32_t reported_function(struct walked_process *state, struct source_function function)
{
    function.certainty = CERTAINTY_STATED;
    return process_function(state->process, &function);
}

/* Weak, since a test may link no runtime. */
extern const struct walk_namer *const __start_jitspy_namers[] __attribute__((weak));
extern const struct walk_namer *const __stop_jitspy_namers[] __attribute__((weak));

/* A relative path is from the host's folder, or from ours, where the host started, if it has moved on. */
static const char *absolute_path(const struct walked_process *state, const char *file, char found[PATH_MAX])
{
    char path[PATH_MAX];
    if (!file || file[0] == '/' || file[0] == '<')
        return file;
    snprintf(path, sizeof path, "/proc/%u/cwd/%s", process_pid(state->process), file);
    return realpath(path, found) ?: realpath(file, found) ?: file;
}

static uint32_t described_function(struct walked_process *state, struct source_function function)
{
    char path[PATH_MAX];
    function.file = absolute_path(state, function.file, path);
    for (const struct walk_namer *const *namer = __start_jitspy_namers; namer < __stop_jitspy_namers; namer++)
        if (strcmp((*namer)->language, function.language) == 0)
            (*namer)->rename(state->process, &function);
    return reported_function(state, function);
}

static void take_descriptions(struct walked_process *state, struct cursor bytes, const char *language)
{
    while (bytes.left) {
        struct walk_description description;
        cursor_copy(&bytes, &description, sizeof description);
        size_t size = description.size - sizeof description;
        const char *name = (const char *)cursor_take(&bytes, size);
        size_t name_size = name ? strnlen(name, size) + 1 : size;
        if (name_size >= size || name[size - 1])
            return;
        struct source_function function = {.name = name,
                                           .file = name[name_size] ? name + name_size : NULL,
                                           .language = language,
                                           .first_line = description.first_line};
        struct hashmap_entry *entry = must_have(hashmap_add(&state->functions, description.function));
        process_release_function(state->process, entry->number);
        entry->number = described_function(state, function);
    }
}

static enum native_kind kind_of(void *process, uint64_t address)
{
    const struct mapped_file *file = process_file_at(process, address);
    if (!file || process_code_at(process, address))
        return NATIVE_GENERATED;
    const char *name = strrchr(file->path, '/') ?: "";
    if (strstr(name, "/libc.so") || strstr(name, "/libc-2.") || strstr(name, "/libpthread") ||
        strstr(name, "/ld-") || strstr(name, "/libjitspy"))
        return NATIVE_LIBC;
    struct file_symbol symbol;
    return mapped_file_symbol_at(file, address, &symbol) ? NATIVE_NAMED : NATIVE_UNNAMED;
}

/* A frame's tier has to outlive the report. */
static const char *lasting_tier(const char *tier)
{
    static char tiers[8][sizeof((struct walk_runtime *)NULL)->tier];
    for (size_t i = 0; i < COUNT_OF(tiers); i++)
        if (!*tiers[i] || strcmp(tiers[i], tier) == 0)
            return memcpy(tiers[i], tier, sizeof tiers[i]);
    return NULL;
}

/* Whether a frame in `code` comes before the innermost one in `limit`. */
static bool has_frame_in(const struct unwound_stack *stack, struct range code, struct range limit)
{
    for (size_t i = 0; i < stack->count && !range_holds(limit, stack->frames[i].address); i++)
        if (range_holds(code, stack->frames[i].address))
            return true;
    return false;
}

static void splice_report(struct walked_process *state, const struct walk_report *report,
                          const uint8_t *bytes, struct unwound_stack *stack)
{
    struct walk_frame frames[WALK_MAX_DEPTH + 1];
    struct walked_stack walked = {.runtime = &report->runtime,
                                  .tier = lasting_tier(report->runtime.tier),
                                  .frames = frames,
                                  .is_cut = report->result == WALK_CUT,
                                  .kind_of = kind_of,
                                  .context = state->process};
    if (report->is_collecting || has_frame_in(stack, report->runtime.collector, report->runtime.loop)) {
        struct source_function collector = {.name = "[garbage collector]",
                                            .language = report->runtime.language};
        frames[walked.depth++] =
            (struct walk_frame){.function = reported_function(state, collector), .flags = WALK_BUILTIN};
    }
    for (size_t i = report->depth; i--;) {
        struct walk_frame *frame = memcpy(&frames[walked.depth], bytes + i * sizeof *frame, sizeof *frame);
        const struct hashmap_entry *known = hashmap_find(&state->functions, frame->function)
                                                ?: hashmap_find(&state->older_functions, frame->function);
        if (!known) {
            walked.is_cut = true;
            break;
        }
        frame->function = known->number;
        walked.depth++;
    }
    if (walked.depth)
        splice_frames(&walked, stack);
}

static void finish(void *context, const struct thread_sample *sample, struct unwound_stack *stack)
{
    struct walked_process *state = context;
    for (struct cursor bytes = {.at = sample->walked.bytes, .left = sample->walked.size}; bytes.left;) {
        struct walk_report report;
        cursor_copy(&bytes, &report, sizeof report);
        size_t size = report.size - sizeof report, frames_size = report.depth * sizeof(struct walk_frame);
        const uint8_t *body = cursor_take(&bytes, size);
        if (!body || report.depth > WALK_MAX_DEPTH || frames_size > size)
            return;
        char *language = report.runtime.language;
        language[sizeof report.runtime.language - 1] = report.runtime.tier[sizeof report.runtime.tier - 1] =
            0;

        follow_generation(state, report.generation);
        take_descriptions(state, (struct cursor){.at = body, .left = size - frames_size}, language);
        if (report.depth) {
            state->has_frames = true;
            splice_report(state, &report, body + size - frames_size, stack);
        } else if (report.result == WALK_LEARNING &&
                   has_frame_in(stack,
                                range_size(report.runtime.loop) ? report.runtime.loop : report.runtime.image,
                                (struct range){0})) {
            state->unverified++;
            state->unverified_runtime = report.runtime;
        }
    }
}

RUNTIME_FRAMES(walkers, .attach = attach, .detach = detach, .finish = finish);
