/* Reads a dump's new records, applies them in order of time, and derives rules on demand. */
#include "cli/record/unwind/jit_code.h"

#include "cli/record/unwind/derived_cfi.h"
#include "cli/record/unwind/file_view.h"
#include "cli/terminal.h"
#include "hashmap.h"
#include "rangemap.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Samples are unwound long enough after they were taken that this is no delay. */
#define READ_INTERVAL (50 * MILLISECOND)
enum { NO_LOAD = UINT32_MAX };

struct function_line {
    uint64_t offset; /* in the code */
    uint64_t file;   /* where its name is in the dump */
    uint32_t line;
};

/* A function that a stack has passed through. */
struct sampled_function {
    struct generated_function known;
    uint32_t load;
    bool has_tables, has_lines;
    struct code_tables tables;
    struct hashmap rules; /* by offset; NULL where there is none */
    struct function_lines VEC(struct function_line) lines;
};

struct dump_load {
    uint64_t index, record, debug, unwind; /* the last three are places in the dump, or 0 */
    uint32_t size;
    uint32_t entry; /* the load with its function's first part, or NO_LOAD if that is unknown */
    struct sampled_function *sampled;
};

struct dump_event {
    uint64_t stamp, record, address;
    uint32_t load; /* NO_LOAD for a note */
};

struct jit_code {
    char *path;
    struct code dump;
    struct jitdump_header header;
    uint64_t since, read_offset, read_stamp, next_debug, next_unwind;
    struct dump_loads VEC(struct dump_load) loads;
    struct dump_events VEC(struct dump_event) events;
    size_t applied;             /* the events from here on wait, in order of time */
    struct rangemap by_address; /* to the index of an event */
};

struct jit_code *jit_code_open(const char *folder, uint32_t pid, uint64_t since)
{
    struct jit_code *code = must_have(mem_zalloc(sizeof *code));
    code->path = format_text("%s/jit-%u.dump", folder, pid);
    code->since = since;
    return code;
}

static void free_function(struct sampled_function *function)
{
    hashmap_each (entry, &function->rules)
        cfi_rule_free(entry->pointer);
    hashmap_free(&function->rules);
    vec_free(&function->tables.bytes);
    vec_free(&function->lines);
    mem_free((char *)function->known.name);
    mem_free(function);
}

void jit_code_close(struct jit_code *code)
{
    vec_each (load, &code->loads)
        if (load->sampled)
            free_function(load->sampled);
    vec_free(&code->loads);
    vec_free(&code->events);
    rangemap_free(&code->by_address);
    file_view_close(&code->dump);
    free(code->path);
    mem_free(code);
}

static bool record_at(const struct jit_code *code, uint64_t offset, uint32_t kind,
                      struct jitdump_record *record)
{
    return offset && jitdump_read_record(code->dump.bytes + offset, code->dump.size - offset, record) > 0 &&
           record->kind == kind;
}

static void add_event(struct jit_code *code, uint64_t stamp, uint64_t address, uint32_t load)
{
    if (stamp >= code->since)
        must(vec_push(&code->events, (struct dump_event){stamp, code->read_offset, address, load}));
}

static void take_record(struct jit_code *code, const struct jitdump_record *record)
{
    uint32_t id = code->loads.count;
    if (record->kind == JITDUMP_LOAD) {
        enum jitdump_role role = jitdump_role(&code->header, record->load.index);
        uint32_t entry = role == JITDUMP_ENTRY        ? id
                         : role == JITDUMP_PART && id ? code->loads.items[id - 1].entry
                                                      : NO_LOAD;
        must(vec_push(&code->loads,
                      (struct dump_load){record->load.index, code->read_offset, code->next_debug,
                                         code->next_unwind, record->load.code.size, entry, NULL}));
        add_event(code, record->stamp, record->load.code.address, id);
        code->next_debug = code->next_unwind = 0;
    } else if (record->kind == JITDUMP_MOVE && id && record->move.from != record->move.to) {
        const struct dump_load *load =
            bsearch(&record->move.index, code->loads.items, id, sizeof *load, compare_leading_u64);
        if (load)
            add_event(code, record->stamp, record->move.to, load - code->loads.items);
    } else if (record->kind == JITDUMP_DEBUG) {
        code->next_debug = code->read_offset;
    } else if (record->kind == JITDUMP_UNWIND) {
        code->next_unwind = code->read_offset;
    } else if (record->kind == JITDUMP_NOTE) {
        add_event(code, record->stamp, 0, NO_LOAD);
    }
}

static int compare_events(const void *left, const void *right)
{
    const struct dump_event *a = left, *b = right;
    return a->stamp != b->stamp ? compare_leading_u64(a, b) : compare_leading_u64(&a->record, &b->record);
}

/* It stops before a CODE_CLOSE, which later records would replace. */
static void read_news(struct jit_code *code)
{
    int descriptor = open(code->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return;
    file_view_grow(&code->dump, descriptor);
    close(descriptor);
    const struct code dump = code->dump;
    if (!code->read_offset && dump.size)
        code->read_offset = MAX(jitdump_read_header(dump.bytes, dump.size, &code->header), 0);
    size_t before = code->events.count;
    struct jitdump_record record;
    for (long size; code->read_offset; code->read_offset += size) {
        size = jitdump_read_record(dump.bytes + code->read_offset, dump.size - code->read_offset, &record);
        if (size <= 0 || (record.kind == JITDUMP_CLOSE && code->read_offset + size == dump.size))
            break;
        take_record(code, &record);
    }
    if (code->events.count > before)
        sort_items(code->events.items + code->applied, code->events.count - code->applied,
                   sizeof(struct dump_event), compare_events);
}

void jit_code_advance(struct jit_code *code, uint64_t stamp, struct note_sink sink)
{
    if (stamp >= code->read_stamp + READ_INTERVAL) {
        code->read_stamp = stamp;
        read_news(code);
    }
    for (; code->applied < code->events.count && code->events.items[code->applied].stamp <= stamp;
         code->applied++) {
        struct dump_event event = code->events.items[code->applied];
        struct jitdump_record record;
        if (event.load == NO_LOAD) {
            if (record_at(code, event.record, JITDUMP_NOTE, &record))
                sink.take(sink.context, event.stamp, &record.note);
            continue;
        }
        struct range range = {event.address, event.address + code->loads.items[event.load].size};
        if (range.start < range.end)
            must(rangemap_assign(&code->by_address, (struct range_entry){range, .number = code->applied}));
    }
}

struct generated_function *jit_code_at(struct jit_code *code, uint64_t address)
{
    const struct range_entry *found = rangemap_at(&code->by_address, address);
    if (!found)
        return NULL;
    const struct dump_event *event = &code->events.items[found->number];
    struct dump_load *load = &code->loads.items[event->load];
    if (!load->sampled) {
        struct jitdump_record record;
        const char *name = record_at(code, load->record, JITDUMP_LOAD, &record) ? record.load.name : "";
        load->sampled = must_have(mem_zalloc(sizeof *load->sampled));
        load->sampled->load = event->load;
        load->sampled->known.name = must_have(mem_copy(name, strlen(name)));
    }
    load->sampled->known.range = (struct range){event->address, event->address + load->size};
    load->sampled->known.stamp = event->stamp;
    return &load->sampled->known;
}

static struct code load_bytes(const struct jit_code *code, uint32_t id)
{
    struct jitdump_record record;
    return record_at(code, code->loads.items[id].record, JITDUMP_LOAD, &record) ? record.load.code
                                                                                : (struct code){0};
}

struct code jit_code_bytes(struct jit_code *code, const struct generated_function *function)
{
    struct code bytes = load_bytes(code, ((const struct sampled_function *)function)->load);
    bytes.address = function->range.start;
    return bytes;
}

static struct code_tables find_tables(const struct jit_code *code, uint32_t id)
{
    const struct dump_load *load = &code->loads.items[id];
    struct code_tables tables = {0};
    struct jitdump_record record;
    if (record_at(code, load->unwind, JITDUMP_UNWIND, &record) &&
        record.unwind.size > record.unwind.header_size) {
        must(vec_append(&tables.bytes, record.unwind.tables, record.unwind.size));
        tables.header_size = record.unwind.header_size;
    } else if (load->entry != NO_LOAD) {
        struct function_parts VEC(struct code) parts = {0};
        for (uint32_t part = load->entry;
             part < code->loads.count && code->loads.items[part].entry == load->entry; part++)
            must(vec_push(&parts, load_bytes(code, part)));
        tables = code_tables_derive((struct body){parts.items, parts.count}, id - load->entry);
        vec_free(&parts);
    }
    return tables;
}

const struct cfi_rule *jit_code_rule(struct jit_code *code, struct generated_function *known,
                                     uint64_t address)
{
    struct sampled_function *function = (struct sampled_function *)known;
    uint64_t offset = address - known->range.start;
    const struct hashmap_entry *entry = hashmap_find(&function->rules, offset);
    if (entry)
        return entry->pointer;
    if (!function->has_tables)
        function->tables = find_tables(code, function->load);
    function->has_tables = true;
    struct cfi_rule *rule = code_tables_rule(&function->tables, range_size(known->range), offset);
    must(hashmap_put(&function->rules, (struct hashmap_entry){offset, {rule}}));
    return rule;
}

static void read_lines(const struct jit_code *code, struct sampled_function *function)
{
    struct jitdump_record record;
    struct jitdump_line line;
    function->has_lines = true;
    if (!record_at(code, code->loads.items[function->load].debug, JITDUMP_DEBUG, &record))
        return;
    while (jitdump_next_line(&record.debug, &line))
        must(vec_push(&function->lines,
                      (struct function_line){line.address - record.debug.address,
                                             (const uint8_t *)line.file - code->dump.bytes, line.line}));
}

uint32_t jit_code_line(struct jit_code *code, const struct generated_function *known, uint64_t address,
                       const char **file)
{
    struct sampled_function *function = (struct sampled_function *)known;
    if (!function->has_lines)
        read_lines(code, function);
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
    *file = (const char *)code->dump.bytes + function->lines.items[low - 1].file;
    return function->lines.items[low - 1].line;
}
