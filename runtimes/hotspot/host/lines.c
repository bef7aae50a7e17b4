#include "runtimes/hotspot/host/lines.h"

#include "name.h"
#include "runtimes/host.h"
#include "runtimes/hotspot/java_name.h"

/* 42 KiB of the stack; the service thread has 1 MiB. A method with more changes of line gets no lines, and
 * code from further methods counts under its caller's line. */
enum { MOST_LINES = 2048, MOST_METHODS = 256, FILES_SIZE = 12 << 10 };

struct jvm_line_collector {
    struct java_interface *jvmti;
    size_t method_count, files_size, count;
    struct inlined_method {
        void *id;
        struct jvmti_line *table; /* NULL if it has no lines or no file */
        int table_size;
        uint32_t file;
    } methods[MOST_METHODS];
    char files[FILES_SIZE];
    struct reported_line lines[MOST_LINES];
};

/* The table is in no particular order. */
static uint32_t line_at(const struct jvmti_line *table, int count, int64_t bytecode)
{
    const struct jvmti_line *best = NULL;
    for (const struct jvmti_line *entry = table; entry < table + count; entry++)
        if (entry->bytecode <= MAX(bytecode, 0) && (!best || entry->bytecode > best->bytecode))
            best = entry;
    return best ? best->line : 0;
}

static bool add_file(struct jvm_line_collector *collector, struct inlined_method *method)
{
    struct java_interface *jvmti = collector->jvmti;
    char *signature = NULL, *file = NULL, *path = collector->files + collector->files_size;
    void *class;
    bool has_file =
        FILES_SIZE - collector->files_size >= NAME_LIMIT && !jvmti_method_class(jvmti, method->id, &class) &&
        !jvmti_class_signature(jvmti, class, &signature) && !jvmti_source_file(jvmti, class, &file);
    if (has_file) {
        java_source_path(signature, file, path, NAME_LIMIT);
        const char *known = collector->files;
        while (strcmp(known, path) != 0)
            known += strlen(known) + 1;
        method->file = known - collector->files;
        collector->files_size += known == path ? strlen(path) + 1 : 0;
    }
    jvmti_free(jvmti, signature);
    jvmti_free(jvmti, file);
    return has_file;
}

static const struct inlined_method *find_method(struct jvm_line_collector *collector, void *id)
{
    for (size_t i = collector->method_count; i--;)
        if (collector->methods[i].id == id)
            return &collector->methods[i];
    if (collector->method_count == MOST_METHODS)
        return NULL;
    struct inlined_method *method = &collector->methods[collector->method_count++];
    *method = (struct inlined_method){.id = id};
    if (add_file(collector, method) &&
        jvmti_line_table(collector->jvmti, id, &method->table_size, &method->table))
        method->table = NULL;
    return method;
}

/* The innermost frame that has a line. */
static struct reported_line line_of(struct jvm_line_collector *collector, const struct jvmti_stack *stack)
{
    for (int i = 0; i < stack->depth; i++) {
        const struct inlined_method *method = find_method(collector, stack->methods[i]);
        uint32_t line =
            method && method->table ? line_at(method->table, method->table_size, stack->bytecodes[i]) : 0;
        if (line)
            return (struct reported_line){.line = line, .file = method->file};
    }
    return (struct reported_line){0};
}

/* A stack stands at the end of the instructions that it is for. */
static void collect_lines(struct jvm_line_collector *collector, const struct jvmti_record *record,
                          struct range code)
{
    struct reported_line last = {0};
    uint64_t offset = 0;
    for (int i = 0; i < record->stack_count && collector->count <= MOST_LINES; i++) {
        uint64_t end = (uintptr_t)record->stacks[i].address - code.start;
        if (end <= offset || end > range_size(code))
            continue;
        struct reported_line line = line_of(collector, &record->stacks[i]);
        line.offset = offset;
        if (line.line && (line.line != last.line || line.file != last.file) &&
            collector->count++ < MOST_LINES)
            collector->lines[collector->count - 1] = last = line;
        offset = end;
    }
}

void jvm_report_with_lines(struct java_interface *jvmti, const struct jvmti_record *records,
                           struct reported_symbol symbol)
{
    struct jvm_line_collector collector;
    collector.jvmti = jvmti;
    collector.method_count = collector.files_size = collector.count = 0;
    while (records && records->kind != JVMTI_INLINE_RECORD)
        records = records->next;
    if (records)
        collect_lines(&collector, records, symbol.range);
    symbol.lines = collector.lines;
    symbol.line_count = collector.count <= MOST_LINES ? collector.count : 0;
    symbol.files = collector.files;
    symbol.files_size = collector.files_size;
    host_report(&symbol);
    for (size_t i = 0; i < collector.method_count; i++)
        jvmti_free(jvmti, collector.methods[i].table);
}
