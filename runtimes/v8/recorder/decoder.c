#include "runtimes/v8/recorder/decoder.h"

#include "runtimes/v8/machine.h"
#include "runtimes/v8/recorder/naming.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_SOURCE = 32 << 20 }; /* the TypeScript compiler has 9 MiB */

#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

struct v8_decoder *v8_decoder_open(struct recorded_process *process, const struct mapped_file *file)
{
    struct v8_decoder *v8 = mem_alloc(sizeof *v8);
    if (v8)
        *v8 = (struct v8_decoder){
            process, .file = file, .outside = v8_outside_open(process, &v8->catalog),
            .activities = {
                .activities = v8_activities, .language = V8_LANGUAGE, .process = process, .file = file}};
    return v8;
}

void *v8_decoder_attach(struct recorded_process *process)
{
    const struct mapped_file *file;
    return process_export(process, "v8dbg_TaggedSize", &file) ? v8_decoder_open(process, file) : NULL;
}

void v8_decoder_detach(void *decoder)
{
    struct v8_decoder *v8 = decoder;
    v8_outside_close(v8->outside);
    v8_catalog_free(&v8->catalog);
    vec_free(&v8->freed.found);
    vec_free(&v8->sizes);
    hashmap_free(&v8->activities.by_address);
    mem_free(v8);
}

void v8_decoder_note(void *decoder, uint64_t stamp, const uint8_t *bytes, size_t size)
{
    struct v8_decoder *v8 = decoder;
    v8_freed_pages_tend(&v8->freed, &v8->catalog, process_target(v8->process), v8->file->range.start, stamp);
    v8_outside_close(v8->outside);
    v8->outside = NULL;
    v8_catalog_take(&v8->catalog, bytes, size);
}

/* Appends from the file where there is one, since that outlives the process. */
static bool copy_range(const struct v8_decoder *v8, const struct mapped_file *file, struct range range,
                       struct bytes *out)
{
    size_t size = range_size(range);
    if (vec_reserve(out, size) ||
        !(file ? mapped_file_read(file, range.start, out->items, size)
               : target_read_all(process_target(v8->process), range.start, out->items, size)))
        return false;
    out->count = size;
    return true;
}

struct code v8_decoder_bytecode_sizes(struct v8_decoder *v8)
{
    struct file_symbol symbol;
    if (!v8->has_sought_sizes && mapped_file_symbol(v8->file, BYTECODE_SIZES, &symbol))
        copy_range(v8, v8->file, symbol.range, &v8->sizes);
    v8->has_sought_sizes = true;
    return (struct code){0, v8->sizes.items, v8->sizes.count};
}

static void scan_file(struct js_classes *classes, const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode) || status.st_size > LARGEST_SOURCE)
        return;
    char *text = mem_alloc(status.st_size);
    int descriptor = text ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (descriptor >= 0) {
        js_classes_scan(classes, (struct text){text, MAX(read(descriptor, text, status.st_size), 0)});
        close(descriptor);
    }
    mem_free(text);
}

static const char *find_class(struct v8_record *script, const struct v8_name *name)
{
    if (!script || !name->file.size || *name->file.at != '/')
        return NULL;
    char *path = script->has_classes ? NULL : mem_copy(name->file.at, name->file.size);
    if (path)
        scan_file(&script->classes, path);
    mem_free(path);
    script->has_classes = true;
    return js_classes_find(&script->classes, name->line, name->function);
}

/* Machine code has its function from its bytecode, whose name is the surer to split. */
struct v8_record *v8_decoder_name(const struct v8_decoder *v8, struct v8_record *record)
{
    struct v8_name name;
    bool is_bytecode = record->kind == V8_BYTECODE_MESSAGE;
    if (!record->is_decoded &&
        v8_name_parse(record->name, is_bytecode ? record->bytecode.script_length : V8_UNKNOWN_LENGTH,
                      &name) &&
        (is_bytecode || name.tier != V8_NO_TIER)) {
        record->tier = name.tier;
        if (!is_bytecode && record->owner) {
            record->function = v8_decoder_name(v8, record->owner)->function;
        } else {
            record->function = v8_add_function(v8->process, &name, find_class(record->owner, &name));
            record->holder = v8->process;
        }
    }
    record->is_decoded = true;
    return record;
}

struct range_entry v8_decoder_code_at(const struct v8_decoder *v8, struct machine_frame *frame,
                                      uint64_t address)
{
    if (v8->outside &&
        (address == frame->address ? !frame->file : process_code_at(v8->process, address) != NULL))
        v8_outside_find_code(v8->outside, frame, address);
    const struct range_entry *entry = rangemap_at(&v8->catalog.records, address);
    return entry && ((struct v8_record *)entry->pointer)->kind == V8_CODE_MESSAGE ? *entry
                                                                                  : (struct range_entry){0};
}

/* V8 maps its builtins a second time, near the code that calls them. It runs both, and lists one. */
static struct range_entry find_in_other_mapping(const struct v8_decoder *v8, const struct mapped_file *file,
                                                uint64_t address)
{
    const struct mapped_file *other;
    for (size_t i = 0; (other = process_file(v8->process, i)); i++) {
        uint64_t distance = other->bias - file->bias;
        const struct range_entry *entry = other->contents == file->contents && distance
                                              ? rangemap_at(&v8->catalog.builtins, address + distance)
                                              : NULL;
        if (entry)
            return (struct range_entry){{entry->range.start - distance, entry->range.end - distance},
                                        .pointer = entry->pointer};
    }
    return (struct range_entry){0};
}

static struct range_entry find_builtin(struct v8_decoder *v8, const struct mapped_file *file,
                                       uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&v8->catalog.builtins, address);
    if (entry || !file || file->contents != v8->file->contents ||
        (!v8->catalog.builtins.count && !v8->outside))
        return entry ? *entry : (struct range_entry){0};
    if (v8->catalog.has_handlers)
        return find_in_other_mapping(v8, file, address);
    /* V8 9 lists only some, and from outside we have no list. */
    struct file_symbol symbol;
    size_t prefix = strlen(V8_BUILTIN_PREFIX);
    if (mapped_file_symbol_at(file, address, &symbol) && strncmp(symbol.name, V8_BUILTIN_PREFIX, prefix) == 0)
        entry = v8_catalog_add_builtin(&v8->catalog, symbol.range, text_of(symbol.name + prefix));
    return entry ? *entry : (struct range_entry){0};
}

struct range_entry v8_decoder_builtin_at(struct v8_decoder *v8, uint64_t address)
{
    const struct mapped_file *file = process_file_at(v8->process, address);
    struct range_entry entry = find_builtin(v8, file, address);
    struct v8_builtin *builtin = entry.pointer;
    if (!builtin || builtin->is_decoded)
        return entry;
    builtin->is_decoded = true;
    /* The file may be stripped, and the second mapping a mere copy. */
    struct file_symbol symbol;
    if (!file || !mapped_file_symbol_at(file, address, &symbol) || strcmp(symbol.name, builtin->name) != 0)
        builtin->function = v8_add_builtin(v8->process, builtin->name);
    if (builtin->kind == V8_ANY_BUILTIN && copy_range(v8, file, entry.range, &builtin->code))
        builtin->linked = v8_find_function_link((struct code){0, builtin->code.items, builtin->code.count});
    if (!builtin->linked)
        vec_free(&builtin->code);
    return entry;
}
