#include "runtimes/v8/host/lines.h"

#include "os/sys.h"
#include "runtimes/host.h"
#include "runtimes/v8/code_name.h"

#include <stdatomic.h>

/* V8 optimizes no function with over 60 KiB of bytecode. Lines beyond these are left out. */
enum { MOST_LINES = 8192, MOST_SCRIPTS = 16, TABLE_BITS = 3 };

/* Too large for the stack, which JavaScript may have filled. An isolate finishes one function at a time.
 * Where two share a table, one function goes without. */
struct v8_line_table {
    atomic_bool is_busy;
    size_t script_count, files_size, count;
    struct known_script {
        struct v8_script script;
        uint32_t file;
    } scripts[MOST_SCRIPTS];
    char files[4 * NAME_LIMIT];
    struct reported_line lines[MOST_LINES];
};

static struct v8_line_table *take_table(void)
{
    static void *_Atomic tables;
    /* Each thread has its errno. */
    struct v8_line_table *all = sys_map_once(&tables, sizeof *all << TABLE_BITS);
    struct v8_line_table *table = all ? &all[hash_address((uintptr_t)&errno, TABLE_BITS)] : NULL;
    if (!table || atomic_exchange(&table->is_busy, true))
        return NULL;
    table->script_count = table->files_size = table->count = 0;
    return table;
}

static const struct known_script *add_script(struct v8_line_table *table, const struct v8_script *script,
                                             struct text file)
{
    if (table->script_count == MOST_SCRIPTS || !file.size ||
        file.size >= sizeof table->files - table->files_size)
        return NULL;
    table->scripts[table->script_count] = (struct known_script){*script, table->files_size};
    *(char *)mempcpy(table->files + table->files_size, file.at, file.size) = '\0';
    table->files_size += file.size + 1;
    return &table->scripts[table->script_count++];
}

static const struct known_script *script_of(struct v8_line_table *table, struct v8_heap *heap,
                                            uint64_t function)
{
    struct v8_script script;
    if (!v8_heap_script(heap, function, &script))
        return NULL;
    for (size_t i = 0; i < table->script_count; i++)
        if (table->scripts[i].script.identity == script.identity)
            return &table->scripts[i];
    char name[NAME_LIMIT];
    return v8_heap_string(heap, script.name, name, sizeof name)
               ? add_script(table, &script, v8_script_path(text_of(name)))
               : NULL;
}

static void collect_lines(struct v8_line_table *table, struct v8_heap *heap, const struct v8_code *code,
                          size_t size)
{
    const struct known_script *script = NULL;
    int32_t script_id = INT32_MIN;
    struct v8_position_reader reader = v8_positions_open(code->table, heap->layout->flag_bits);
    while (v8_positions_next(&reader) && reader.offset < (int64_t)size && table->count < MOST_LINES) {
        struct v8_position position = v8_position_unpack(reader.packed);
        /* Code whose script cannot be named counts under its caller's line. */
        for (int32_t id; (id = position.inlining_id) != script_id && id < (int64_t)code->inlining_count;) {
            script = id < 0 ? table->scripts : script_of(table, heap, v8_heap_inlined(heap, code, id));
            script_id = script ? id : INT32_MIN;
            if (!script && (position = v8_position_unpack(code->inlinings[id].call)).inlining_id >= id)
                break;
        }
        uint32_t line = script && position.inlining_id == script_id
                            ? v8_script_line(&script->script, position.in_script)
                            : 0;
        const struct reported_line *last = table->count ? &table->lines[table->count - 1] : NULL;
        if (line && (!last || last->line != line || last->file != script->file))
            table->lines[table->count++] =
                (struct reported_line){last ? MAX(reader.offset, 0) : 0, line, script->file};
    }
}

void v8_report_with_lines(struct v8_heap *heap, const struct v8_code *code, struct text file,
                          struct reported_symbol symbol)
{
    struct v8_script script;
    bool has_lines =
        code->is_optimized && heap->layout->flag_bits && v8_heap_script(heap, code->function, &script);
    struct v8_line_table *table = has_lines ? take_table() : NULL;
    if (table && add_script(table, &script, file)) {
        collect_lines(table, heap, code, range_size(symbol.range));
        symbol.lines = table->lines;
        symbol.line_count = table->count;
        symbol.files = table->files;
        symbol.files_size = table->files_size;
    }
    host_report(&symbol);
    if (table)
        table->is_busy = false;
}
