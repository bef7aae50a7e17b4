/* The host goes on while we read, so each object is checked against those that lead to it. */
#include "runtimes/luajit/trace_names.h"

#include "hash.h"
#include "hashmap.h"
#include "name.h"
#include "os/file.h"
#include "os/sys.h"
#include "runtimes/lua/chunk.h"
#include "runtimes/luajit/objects.h"

#include <fcntl.h>

enum {
    GLOBAL_STATE_WORDS = 64,
    JIT_STATE_WORDS = 512, /* with the global state, which it follows */
    MOST_TRACES = 65535,
    LARGEST_SOURCE = 16 << 20,
    READS_FOR_A_TRACE = 64,
};

/* As jit_State has it. */
struct trace_list {
    uint64_t items;
    uint32_t first_free, size;
};

struct trace_namer {
    const struct code_question *question;
    uint64_t started;
    struct hashmap sources; /* from the hash of a path to its struct bytes */
};

/* The main state lies just before the global one, and they point at each other. */
bool luajit_is_global_state(struct target *target, uint64_t global)
{
    uint64_t words[GLOBAL_STATE_WORDS];
    struct luajit_state main_state;
    if (!target_read_all(target, global, words, sizeof words))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (global - words[i] - sizeof main_state < sizeof main_state &&
            target_read_all(target, words[i], &main_state, sizeof main_state) &&
            main_state.type == LJ_THREAD && main_state.global == global)
            return true;
    return false;
}

static bool read_trace(struct target *target, uint64_t address, struct luajit_trace *trace)
{
    return address && target_read_all(target, address, trace, sizeof *trace) && trace->type == LJ_TRACE;
}

/* Traces count from 1, and the first has the lowest free number. */
static bool find_list(struct target *target, uint64_t global, struct trace_list *list)
{
    uint64_t words[JIT_STATE_WORDS], first[2];
    struct luajit_trace trace;
    size_t count = target_read(target, global, words, sizeof words) / sizeof *words;
    for (size_t i = 0; i + 1 < count; i++) {
        memcpy(list, &words[i], sizeof *list);
        if (list->items > UINT16_MAX && list->items % LJ_SLOT == 0 && list->size >= COUNT_OF(first) &&
            list->size <= MOST_TRACES && list->first_free <= list->size &&
            target_read_all(target, list->items, first, sizeof first) && !first[0] &&
            read_trace(target,
                       first[1]
                           ?: target_get(target, uint64_t,
                                         list->items + MAX(list->first_free, 1U) * LJ_SLOT - LJ_SLOT),
                       &trace))
            return true;
    }
    return false;
}

/* Opening a device or a pipe could have effects. */
static const struct bytes *source_of(struct trace_namer *namer, const char *path)
{
    struct hashmap_entry *entry = hashmap_add(&namer->sources, hash_bytes(path, strlen(path)));
    if (!entry || entry->pointer)
        return entry ? entry->pointer : NULL;
    struct bytes *text = entry->pointer = mem_zalloc(sizeof *text);
    struct stat status = {0};
    if (text && !sys(SYS_newfstatat, AT_FDCWD, path, &status, 0) && S_ISREG(status.st_mode) &&
        status.st_size <= LARGEST_SOURCE &&
        status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec <= namer->started && file_slurp(path, text))
        text->count = 0;
    return text;
}

static bool name_in_source(struct trace_namer *namer, const char *path, uint32_t first_line, char *name)
{
    const struct bytes *source = source_of(namer, path);
    if (!source || !source->count)
        return false;
    struct text rest = {(const char *)source->items, source->count}, line;
    for (uint32_t number = 1; number < first_line; number++)
        if (!text_next_line(&rest, &line))
            return false;
    char text[WALK_TEXT_SIZE];
    size_t size = strcspn(rest.at, "\n");
    /* The rest of a longer line could define another function. */
    if (size >= sizeof text)
        return false;
    *(char *)mempcpy(text, rest.at, size) = '\0';
    return lua_defined_name(text, name);
}

static bool describe(struct trace_namer *namer, const struct luajit_trace *trace, struct bytes *out)
{
    struct walk walk = {.target = namer->question->target, .reads_left = READS_FOR_A_TRACE};
    struct luajit_proto proto;
    uint64_t pc = trace->start_pc + LJ_INSTRUCTION;
    char chunk[WALK_TEXT_SIZE] = "", name[WALK_TEXT_SIZE];
    if (!luajit_read_proto(&walk, trace->start_proto, &proto) ||
        !luajit_proto_holds(trace->start_proto, &proto, pc) ||
        !walk_append(&walk, chunk, proto.chunk_name + LJ_STRING_HEADER, sizeof chunk))
        return false;
    bool is_named =
        chunk[0] == '@' && proto.first_line && name_in_source(namer, chunk + 1, proto.first_line, name);
    const char *slash = strrchr(chunk, '/');
    const char *file = chunk[0] != '@' && chunk[0] != '=' ? "[string]" : slash ? slash + 1 : chunk + 1;
    uint32_t line = luajit_line(&walk, trace->start_proto, &proto, pc);
    /* Stripped bytecode, as the library's own functions are, says less than the scanner. */
    return line && !bytes_printf(out, "%s %s:%u",
                                 is_named           ? name
                                 : proto.first_line ? LUA_ANONYMOUS
                                                    : "(main chunk)",
                                 file, line);
}

static void report_trace(struct trace_namer *namer, uint64_t address)
{
    const struct code_question *question = namer->question;
    struct luajit_trace trace, after;
    if (!read_trace(question->target, address, &trace))
        return;
    struct range code = {trace.code, trace.code + trace.code_size};
    struct bytes name = {0};
    if (is_function_range(code) && rangemap_overlap(question->unnamed, code) &&
        describe(namer, &trace, &name) && read_trace(question->target, address, &after) &&
        after.code == trace.code && after.start_pc == trace.start_pc)
        question->sink.take(question->sink.context,
                            &(struct reported_symbol){code, .name = (const char *)name.items});
    vec_free(&name);
}

void luajit_name_traces(const struct code_question *question, uint64_t global, uint64_t started)
{
    struct trace_list list;
    if (!find_list(question->target, global, &list))
        return;
    struct trace_namer namer = {question, started, .sources = {0}};
    uint64_t *traces = mem_alloc(list.size * sizeof *traces);
    /* The newest first. */
    if (traces && target_read_all(question->target, list.items, traces, list.size * sizeof *traces))
        for (uint32_t i = 1; i <= list.size && question->unnamed->count; i++)
            report_trace(&namer, traces[(list.first_free + list.size - i) % list.size]);
    mem_free(traces);
    hashmap_each (entry, &namer.sources) {
        if (entry->pointer)
            vec_free((struct bytes *)entry->pointer);
        mem_free(entry->pointer);
    }
    hashmap_free(&namer.sources);
}
