/* Joins Mono as a profiler, through its public API, when it first maps code. None of the events that we ask
 * for changes what it compiles. The callbacks run on the program's threads, where Mono's own functions are
 * safe. */
#include "os/loaded.h"
#include "os/log.h"
#include "os/sys.h"
#include "runtimes/host.h"
#include "runtimes/mono/activity.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* From mono/metadata/profiler.h, mono-debug.h and debug-mono-symfile.h. */
enum { MONO_GC_EVENT_PRE_STOP_WORLD = 6, MONO_GC_EVENT_POST_START_WORLD = 9 };
enum { MONO_PROFILER_CODE_BUFFER_SPECIFIC_TRAMPOLINE = 5 };

struct mono_debug_jit_info {
    const uint8_t *code;
    uint32_t code_size, prologue_end, epilogue_begin;
    const uint8_t *wrapper;
    uint32_t line_count;
    const struct mono_line_entry {
        uint32_t il_offset, native_offset;
    } * lines;
};

struct mono_source_location {
    const char *file;
    uint32_t line;
};

/* Both lie on the stack of the thread that compiles. */
enum { MOST_LINES = 256, LONGEST_PATH = 512 };

#define MONO_FUNCTIONS(X)                                                                                    \
    X(void *, profiler_create, (void *data))                                                                 \
    X(void, profiler_set_jit_begin_callback, (void *handle, void (*)(void *, void *)))                       \
    X(void, profiler_set_jit_failed_callback, (void *handle, void (*)(void *, void *)))                      \
    X(void, profiler_set_jit_done_callback, (void *handle, void (*)(void *, void *, void *)))                \
    X(void, profiler_set_jit_code_buffer_callback,                                                           \
      (void *handle, void (*)(void *, const void *, uint64_t, int, const void *)))                           \
    X(void, profiler_set_gc_event_callback, (void *handle, void (*)(void *, int)))                           \
    X(const uint8_t *, jit_info_get_code_start, (void *info))                                                \
    X(int, jit_info_get_code_size, (void *info))                                                             \
    X(void *, jit_info_get_method, (void *info))                                                             \
    X(char *, method_full_name, (void *method, int with_signature))                                          \
    X(void, free, (void *block))                                                                             \
    X(void *, domain_get, (void))                                                                            \
    X(int, debug_enabled, (void))                                                                            \
    X(void *, debug_lookup_method, (void *method))                                                           \
    X(struct mono_debug_jit_info *, debug_find_method, (void *method, void *domain))                         \
    X(void, debug_free_method_jit_info, (struct mono_debug_jit_info *))                                      \
    X(struct mono_source_location *, debug_method_lookup_location, (void *symbols, int il_offset))           \
    X(void, debug_free_source_location, (struct mono_source_location *))

static struct {
#define DECLARE(type, name, parameters) type(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    MONO_FUNCTIONS(DECLARE)
} mono;

static void note(enum mono_activity activity, bool starts)
{
    struct mono_note sent = {(uintptr_t)__builtin_frame_address(0), activity, starts};
    host_note("mono", sys_now(), &sent, sizeof sent);
}

/* Mono has lines only under --debug. Those that are not from the method's first file are left out. */
static size_t find_lines(void *method, const uint8_t *code, struct reported_line *lines, char *file)
{
    void *symbols = mono.debug_lookup_method(method), *domain = mono.domain_get();
    struct mono_debug_jit_info *info = symbols && domain ? mono.debug_find_method(method, domain) : NULL;
    size_t count = 0;
    for (uint32_t i = 0; info && info->code == code && i < info->line_count && count < MOST_LINES; i++) {
        uint32_t offset = count ? info->lines[i].native_offset : 0;
        struct mono_source_location *place =
            mono.debug_method_lookup_location(symbols, (int)info->lines[i].il_offset);
        if (place && place->file && !count)
            snprintf(file, LONGEST_PATH, "%s", place->file);
        if (place && place->file && !strcmp(file, place->file) &&
            (!count || offset >= lines[count - 1].offset)) {
            /* The last of a full table ends the lines. */
            uint32_t line = count + 1 < MOST_LINES ? place->line : 0;
            if (!count || line != lines[count - 1].line)
                lines[count++] = (struct reported_line){offset, line, 0};
        }
        mono.debug_free_source_location(place);
    }
    if (info)
        mono.debug_free_method_jit_info(info);
    return count;
}

__attribute__((noinline)) static void report_with_lines(struct reported_symbol symbol, void *method)
{
    struct reported_line lines[MOST_LINES];
    char file[LONGEST_PATH] = "";
    symbol.line_count = find_lines(method, symbol.code, lines, file);
    if (symbol.line_count) {
        symbol.lines = lines;
        symbol.files = file;
        symbol.files_size = strlen(file) + 1;
    }
    host_report(&symbol);
}

static void on_jit_begin(void *data, void *method)
{
    (void)data, (void)method;
    note(MONO_COMPILING, true);
}

static void on_jit_failed(void *data, void *method)
{
    (void)data, (void)method;
    note(MONO_COMPILING, false);
}

/* Also for a method that was compiled ahead of time, when it is first needed. */
static void on_jit_done(void *data, void *asked, void *info)
{
    (void)data;
    void *method = mono.jit_info_get_method(info) ?: asked;
    const uint8_t *code = mono.jit_info_get_code_start(info);
    /* A signature would make Mono load the types in it. */
    char *name = mono.method_full_name(method, false);
    struct reported_symbol symbol = {
        .range = {(uintptr_t)code, (uintptr_t)code + mono.jit_info_get_code_size(info)},
        .name = name,
        .code = code};
    if (is_function_range(symbol.range) && mono.debug_enabled())
        report_with_lines(symbol, method);
    else if (is_function_range(symbol.range))
        host_report(&symbol);
    mono.free(name);
    note(MONO_COMPILING, false);
}

static void on_code_buffer(void *data, const void *code, uint64_t size, int kind, const void *detail)
{
    (void)data;
    static const char *const kinds[] = {
        NULL,       "method", "unbox",   "interface call",  "generics",
        "specific", "helper", "monitor", "delegate invoke", "exception handling"};
    char name[128];
    struct reported_symbol symbol = {.range = {(uintptr_t)code, (uintptr_t)code + size}, .name = name};
    if (kind <= 0 || kind >= (int)COUNT_OF(kinds) || !is_function_range(symbol.range))
        return;
    snprintf(name, sizeof name, "(trampoline) %s",
             kind == MONO_PROFILER_CODE_BUFFER_SPECIFIC_TRAMPOLINE && detail ? (const char *)detail
                                                                             : kinds[kind]);
    host_report(&symbol);
}

/* At both events the other threads run, so none is stopped in the middle of a report. */
static void on_gc_event(void *data, int event)
{
    (void)data;
    if (event == MONO_GC_EVENT_PRE_STOP_WORLD || event == MONO_GC_EVENT_POST_START_WORLD)
        note(MONO_COLLECTING, event == MONO_GC_EVENT_PRE_STOP_WORLD);
}

static void look_for_mono(void)
{
    static atomic_bool has_joined;
    struct loaded runtime;
    if (has_joined || !names_host_has("mono_profiler_create") ||
        !loaded_find("mono_profiler_create", &runtime) ||
        !host_has_generator_in((struct range){runtime.bias, runtime.dynamic}) ||
        atomic_exchange(&has_joined, true))
        return;
    const char *missing = NULL;
#define RESOLVE(type, name, parameters)                                                                      \
    mono.name = (__typeof__(mono.name))loaded_lookup(&runtime, "mono_" #name);                               \
    missing = mono.name ? missing : #name;
    MONO_FUNCTIONS(RESOLVE)
    if (missing) {
        log_warn("this Mono lacks mono_%s, so its methods have no names", missing);
        return;
    }
    void *handle = mono.profiler_create(NULL);
    mono.profiler_set_jit_done_callback(handle, on_jit_done);
    mono.profiler_set_jit_code_buffer_callback(handle, on_code_buffer);
    if (host_is_recorded()) {
        mono.profiler_set_jit_begin_callback(handle, on_jit_begin);
        mono.profiler_set_jit_failed_callback(handle, on_jit_failed);
        mono.profiler_set_gc_event_callback(handle, on_gc_event);
    }
}

RUNTIME_HOST(mono, .generator_seen = look_for_mono);
