/* Erlang's entry for one module: a header, then for each function a record and the records of its lines.
 * Each record is a C structure, padding included, with a counted name that starts before that padding. */
#include "cursor.h"
#include "registered_code.h"

#define PROLOGUE "-CodeInfoPrologue"

enum { KIND_EMULATOR = 0, KIND_MODULE = 1, EMULATOR_SIZE = 32 };
enum { MODULE_PADDING = 6, RECORD_PADDING = 2 };

struct module {
    uint64_t base;
    uint32_t size;
    struct reported_lines VEC(struct reported_line) lines;
    struct bytes files;
    const char *last_file;
    struct reported_symbol prologue; /* waits for its function, if it has a name */
};

static const char *take_name(struct cursor *cursor, size_t padding)
{
    uint16_t size = cursor_get(cursor, uint16_t);
    const uint8_t *name = cursor_take(cursor, size + padding);
    if (name && size && name[size - 1] == '\0')
        return (const char *)name;
    *cursor = (struct cursor){.failed = true};
    return "";
}

/* Lines that do not ascend within the function are left out. */
static int take_line(struct module *module, struct cursor *cursor, struct range function)
{
    uint64_t address = module->base + cursor_get(cursor, uint32_t);
    struct reported_line line = {.offset = address - function.start, .line = cursor_get(cursor, uint32_t)};
    const char *file = take_name(cursor, RECORD_PADDING);
    const struct reported_line *last =
        module->lines.count ? &module->lines.items[module->lines.count - 1] : NULL;
    if (!range_holds(function, address) || (last && line.offset < last->offset))
        return 0;
    bool same_file = last && strcmp(file, module->last_file) == 0;
    line.file = same_file ? last->file : module->files.count;
    module->last_file = file;
    if (!same_file && vec_append(&module->files, file, strlen(file) + 1))
        return -ENOMEM;
    return vec_push(&module->lines, line);
}

/* Before each function stands a stretch called "<function>-CodeInfoPrologue", in which it starts. */
static void join_prologue(struct module *module, struct reported_symbol *symbol, struct symbol_sink sink)
{
    const struct reported_symbol *prologue = &module->prologue;
    size_t size = strlen(symbol->name);
    if (prologue->name && prologue->range.end == symbol->range.start &&
        strncmp(prologue->name, symbol->name, size) == 0 && strcmp(prologue->name + size, PROLOGUE) == 0)
        symbol->range.start = prologue->range.start;
    else if (prologue->name)
        sink.take(sink.context, prologue);
    module->prologue.name = NULL;
}

static int take_function(struct module *module, struct cursor *cursor, struct symbol_sink sink)
{
    uint32_t start = cursor_get(cursor, uint32_t), end = cursor_get(cursor, uint32_t);
    uint32_t line_count = cursor_get(cursor, uint32_t);
    struct reported_symbol symbol = {{module->base + start, module->base + end},
                                     .name = take_name(cursor, RECORD_PADDING),
                                     .frame = REPORTED_FOREIGN_STACK};
    if (cursor->failed || start > end || end > module->size)
        return -ENOEXEC;
    bool wanted = sink.take && start < end && symbol.name[0];
    if (wanted)
        join_prologue(module, &symbol, sink);
    /* A prologue has the line of its function's head. */
    if (symbol.range.start == module->base + start)
        module->lines.count = module->files.count = 0;
    for (; line_count && !cursor->failed; line_count--)
        if (take_line(module, cursor, wanted ? symbol.range : (struct range){0}))
            return -ENOMEM;
    if (!wanted)
        return cursor->failed ? -ENOEXEC : 0;
    if (strstr(symbol.name, PROLOGUE)) {
        module->prologue = symbol;
        return 0;
    }
    symbol.lines = module->lines.items;
    symbol.line_count = module->lines.count;
    symbol.files = (const char *)module->files.items;
    symbol.files_size = module->files.count;
    sink.take(sink.context, &symbol);
    return 0;
}

static int take_module(struct cursor cursor, struct symbol_sink sink)
{
    struct module module = {.base = cursor_get(&cursor, uint64_t)};
    uint32_t count = cursor_get(&cursor, uint32_t);
    module.size = cursor_get(&cursor, uint32_t);
    take_name(&cursor, MODULE_PADDING);
    int error = cursor.failed || module.base > UINT64_MAX - UINT32_MAX ? -ENOEXEC : 0;
    for (; !error && count; count--)
        error = take_function(&module, &cursor, sink);
    if (sink.take && module.prologue.name)
        sink.take(sink.context, &module.prologue);
    vec_free(&module.lines);
    vec_free(&module.files);
    return !error && cursor.left ? -ENOEXEC : error;
}

int runtimes_parse_gdb_entry(const uint8_t *bytes, size_t size, struct symbol_sink sink)
{
    struct cursor cursor = {.at = bytes, .left = size};
    uint32_t kind = cursor_get(&cursor, uint32_t);
    cursor_take(&cursor, sizeof(uint32_t));
    if (kind == KIND_EMULATOR && size == EMULATOR_SIZE)
        return 0;
    /* The format has no magic number, so only a whole entry is evidence of it. */
    int error = kind == KIND_MODULE ? take_module(cursor, (struct symbol_sink){0}) : -ENOEXEC;
    return error ? error : take_module(cursor, sink);
}
