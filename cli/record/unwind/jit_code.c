/* Each function keeps what was worked out for it, and finds the rest in its dump by offset. */
#include "cli/record/unwind/jit_code.h"

#include "cli/terminal.h"

struct function_line {
    uint64_t offset; /* in the code */
    uint64_t file;   /* where its name is in the dump */
    uint32_t line;
};

struct sampled_function {
    struct generated_function known; /* first, since the runtimes get its address */
    const struct live_dump *dump;
    uint32_t load;
    uint64_t record; /* the load's, which never changes */
    bool has_tables, has_lines;
    struct code_tables tables;
    struct hashmap rules;   /* by offset; NULL where there is none */
    struct hashmap memos;   /* by offset, to struct frame_memo */
    unsigned vain_searches; /* for exits, since one found a return */
    struct function_lines VEC(struct function_line) lines;
};

static void free_function(struct sampled_function *function)
{
    hashmap_each (entry, &function->rules)
        cfi_rule_free(entry->pointer);
    hashmap_free(&function->rules);
    hashmap_each (entry, &function->memos) {
        exit_rules_free(&((struct frame_memo *)entry->pointer)->exits);
        mem_free(entry->pointer);
    }
    hashmap_free(&function->memos);
    vec_free(&function->tables.bytes);
    vec_free(&function->lines);
    mem_free((char *)function->known.name);
    mem_free(function);
}

void jit_code_free(struct jit_code *code)
{
    hashmap_each (entry, &code->functions)
        free_function(entry->pointer);
    hashmap_free(&code->functions);
    live_dump_release(code->dump);
}

static int compare_record(const void *record, const void *load)
{
    return compare_leading_u64(record, &((const struct code_load *)load)->record);
}

void jit_code_renumber(struct jit_code *code)
{
    struct hashmap before = code->functions;
    code->functions = (struct hashmap){0};
    hashmap_each (entry, &before) {
        struct sampled_function *function = entry->pointer;
        const struct code_loads *loads = &function->dump->timeline.loads;
        const struct code_load *load = loads->count ? bsearch(&function->record, loads->items, loads->count,
                                                              sizeof *load, compare_record)
                                                    : NULL;
        if (!load) {
            free_function(function);
            continue;
        }
        function->load = load - loads->items;
        uint64_t generation = entry->key >> 32;
        must(hashmap_put(&code->functions,
                         (struct hashmap_entry){generation << 32 | function->load, {function}}));
    }
    hashmap_free(&before);
}

static struct sampled_function *new_function(const struct live_dump *dump, uint32_t load)
{
    struct jitdump_record record;
    bool is_whole = live_dump_record(dump, dump->timeline.loads.items[load].record, JITDUMP_LOAD, &record);
    const char *name = is_whole ? record.load.name : "";
    struct sampled_function function = {{.name = must_have(mem_copy(name, strlen(name)))},
                                        dump,
                                        .load = load,
                                        .record = dump->timeline.loads.items[load].record};
    return must_have(mem_copy(&function, sizeof function));
}

struct generated_function *jit_code_at(struct jit_code *code, uint64_t address)
{
    struct live_dump *owner;
    const struct code_placement *placement = live_dump_at(code->dump, address, &owner);
    if (!placement)
        return NULL;
    uint64_t generation = 0;
    for (const struct live_dump *dump = code->dump; dump != owner; dump = dump->parent)
        generation++;
    struct hashmap_entry *entry =
        must_have(hashmap_add(&code->functions, generation << 32 | placement->load));
    if (!entry->pointer)
        entry->pointer = new_function(owner, placement->load);
    struct generated_function *known = entry->pointer;
    known->range = placement->range;
    known->stamp = placement->stamp;
    return known;
}

static struct code load_bytes(const struct live_dump *dump, uint32_t id)
{
    const struct code_load *load = &dump->timeline.loads.items[id];
    return (struct code){load->range.start, dump->bytes.bytes + load->code, range_size(load->range)};
}

struct code generated_function_bytes(const struct generated_function *known)
{
    const struct sampled_function *function = (const struct sampled_function *)known;
    struct code bytes = load_bytes(function->dump, function->load);
    bytes.address = known->range.start;
    return bytes;
}

static struct code_tables find_tables(const struct live_dump *dump, uint32_t id)
{
    const struct code_load *loads = dump->timeline.loads.items;
    struct code_tables tables = {0};
    struct jitdump_record record;
    if (live_dump_record(dump, loads[id].unwind, JITDUMP_UNWIND, &record) &&
        record.unwind.size > record.unwind.header_size) {
        must(vec_append(&tables.bytes, record.unwind.tables, record.unwind.size));
        tables.header_size = record.unwind.header_size;
    } else if (loads[id].entry != NO_LOAD) {
        uint32_t entry = loads[id].entry;
        struct function_parts VEC(struct code) parts = {0};
        for (uint32_t part = 0; part < loads[entry].parts; part++)
            must(vec_push(&parts, load_bytes(dump, entry + part)));
        tables = code_tables_derive((struct body){parts.items, parts.count}, id - entry);
        vec_free(&parts);
    }
    return tables;
}

const struct cfi_rule *generated_function_rule(const struct generated_function *known, uint64_t address)
{
    struct sampled_function *function = (struct sampled_function *)known;
    uint64_t offset = address - known->range.start;
    const struct hashmap_entry *entry = hashmap_find(&function->rules, offset);
    if (entry)
        return entry->pointer;
    if (!function->has_tables)
        function->tables = find_tables(function->dump, function->load);
    function->has_tables = true;
    struct cfi_rule *rule = code_tables_rule(&function->tables, range_size(known->range), offset);
    must(hashmap_put(&function->rules, (struct hashmap_entry){offset, {rule}}));
    return rule;
}

/* Long searches in traces that never return would be a tenth of the recorder's work. */
struct exit_rules generated_function_exits(const struct generated_function *known, struct code_source source,
                                           uint64_t address)
{
    /* A long search is enough for PyPy's side exits, which save some 30 registers. */
    enum { LONG_SEARCH = 1024, SHORT_SEARCH = 96, MOST_VAIN_SEARCHES = 4 };
    struct sampled_function *function = (struct sampled_function *)known;
    source.most_steps = function->vain_searches < MOST_VAIN_SEARCHES ? LONG_SEARCH : SHORT_SEARCH;
    struct exit_rules exits = exit_rules_derive(source, address);
    function->vain_searches =
        exits.count && exits.items->kind == EXIT_RETURN ? 0 : function->vain_searches + 1;
    return exits;
}

struct frame_memo *generated_function_memo(const struct generated_function *known, uint64_t address)
{
    struct sampled_function *function = (struct sampled_function *)known;
    struct hashmap_entry *entry = must_have(hashmap_add(&function->memos, address - known->range.start));
    if (!entry->pointer)
        entry->pointer = must_have(mem_zalloc(sizeof(struct frame_memo)));
    return entry->pointer;
}

static void read_lines(struct sampled_function *function)
{
    const struct live_dump *dump = function->dump;
    struct jitdump_record record;
    function->has_lines = true;
    if (!live_dump_record(dump, dump->timeline.loads.items[function->load].debug, JITDUMP_DEBUG, &record))
        return;
    for (struct jitdump_line line; jitdump_next_line(&record.debug, &line);) {
        uint64_t file = (const uint8_t *)line.file - dump->bytes.bytes;
        must(vec_push(&function->lines,
                      (struct function_line){line.address - record.debug.address, file, line.line}));
    }
}

uint32_t generated_function_line(const struct generated_function *known, uint64_t address, const char **file)
{
    struct sampled_function *function = (struct sampled_function *)known;
    if (!function->has_lines)
        read_lines(function);
    size_t low = 0, high = function->lines.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (function->lines.items[middle].offset <= address - known->range.start)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return 0;
    *file = (const char *)function->dump->bytes.bytes + function->lines.items[low - 1].file;
    return function->lines.items[low - 1].line;
}
