/* Code leads to its instructions and then to its owner; a function to its name and then to its class; a class
 * to its script. Raw words may come before those fields, and others between them. */
#include "runtimes/dart/recorder/heap.h"

#include "runtimes/dart/recorder/source_map.h"

#include <stdlib.h>

enum {
    OBJECT_ALIGNMENT = 16,
    OBJECT_WORDS = 24, /* all fields that we look for lie within these */
    SIZE_SHIFT = 8,
    SIZE_MASK = 0xf, /* the tags hold the size of a small object, in units of its alignment */
    INSTRUCTIONS_HEADER = 16,
    INSTRUCTIONS_SIZE_MASK = (1 << 28) - 1,
    ARRAY_HEADER = 24,
    LONGEST_STRING = 1024,
    LONGEST_TABLE = 4 << 20,
    DEEPEST_CLOSURE = 8,
};

struct dart_object {
    uint64_t address;
    size_t count; /* of the words that could be read; the first holds the tags */
    uint64_t words[OBJECT_WORDS];
};

static bool read_object(struct dart_heap *heap, uint64_t value, struct dart_object *object)
{
    /* Objects in the young generation lie 8 bytes further on. They move too soon to be read late. */
    if (value % OBJECT_ALIGNMENT != 1)
        return false;
    *object = (struct dart_object){.address = value - 1};
    object->count =
        target_read(heap->target, object->address, object->words, sizeof object->words) / sizeof(uint64_t);
    size_t units = object->words[0] >> SIZE_SHIFT & SIZE_MASK;
    if (units && heap->class_shift == 12)
        object->count = MIN(object->count, units * OBJECT_ALIGNMENT / sizeof(uint64_t));
    return object->count >= 2;
}

static uint32_t class_of(const struct dart_heap *heap, const struct dart_object *object)
{
    return (uint32_t)object->words[0] >> heap->class_shift;
}

static bool may_be(const struct dart_heap *heap, const struct dart_object *object, uint32_t class)
{
    return !heap->class_shift || class_of(heap, object) == class;
}

static bool put_utf8(struct bytes *out, unsigned unit)
{
    if (unit < 0x80)
        return unit >= ' ' && !bytes_printf(out, "%c", unit);
    if (unit < 0x800)
        return !bytes_printf(out, "%c%c", 0xc0 | unit >> 6, 0x80 | (unit & 0x3f));
    return !bytes_printf(out, "%c%c%c", 0xe0 | unit >> 12, 0x80 | (unit >> 6 & 0x3f), 0x80 | (unit & 0x3f));
}

/* Replaces `out`. A string has Latin-1, or in the next class UTF-16. */
static bool read_string(struct dart_heap *heap, uint64_t value, struct bytes *out)
{
    struct dart_object string;
    if (!read_object(heap, value, &string))
        return false;
    bool is_wide = heap->class_shift && class_of(heap, &string) == heap->string_class + 1;
    uint64_t length = string.words[1] >> 1;
    uint8_t bytes[2 * LONGEST_STRING];
    if ((!is_wide && !may_be(heap, &string, heap->string_class)) || string.words[1] & 1 || !length ||
        length > LONGEST_STRING ||
        !target_read_all(heap->target, string.address + 2 * sizeof(uint64_t), bytes, length << is_wide))
        return false;
    out->count = 0;
    for (size_t i = 0; i < length; i++)
        if (!put_utf8(out, is_wide ? bytes[2 * i] | bytes[2 * i + 1] << 8 : bytes[i]))
            return false;
    return true;
}

/* The index of the first field that holds a pointer, or 0. Entry points come before it, and may be odd. */
static size_t find_name(struct dart_heap *heap, const struct dart_object *function, struct bytes *name)
{
    enum { LAST_PLACE = 3 };
    for (size_t i = 1; i <= LAST_PLACE && i + 1 < function->count; i++)
        if (read_string(heap, function->words[i], name))
            return i;
    return 0;
}

/* A URL has a scheme. The class that holds a library's own functions is called "::". */
static bool is_script(struct dart_heap *heap, uint64_t value)
{
    struct dart_object script;
    struct bytes url = {0};
    bool is = read_object(heap, value, &script) && read_string(heap, script.words[1], &url) &&
              url.items[0] != ':' && strchr((const char *)url.items, ':');
    vec_free(&url);
    return is;
}

/* The owner is a class, or a patch that leads to its class and has a script of its own. */
static bool read_owner(struct dart_heap *heap, uint64_t value, struct bytes *name, uint64_t *script)
{
    struct dart_object owner, class;
    if (!read_object(heap, value, &owner) ||
        (!read_string(heap, owner.words[1], name) &&
         (!read_object(heap, owner.words[1], &class) || !read_string(heap, class.words[1], name))))
        return false;
    for (size_t i = 2; !*script && i < owner.count; i++)
        *script = is_script(heap, owner.words[i]) ? owner.words[i] : 0;
    return true;
}

/* Appends a name as the source spells it: "set:_size@1234" is "_size=", and "Words|count" is "Words.count".
 */
static bool put_name(struct bytes *out, const char *name)
{
    const char *suffix = strstr(name, "set:") ? "=" : "";
    while (!strncmp(name, "get:", 4) || !strncmp(name, "set:", 4) || !strncmp(name, "dyn:", 4))
        name += 4;
    for (; *name; name++) {
        if (*name == '@')
            name += strspn(name + 1, "0123456789");
        else if ((*name != '.' || name[1]) && bytes_printf(out, "%c", *name == '|' && name[1] ? '.' : *name))
            return false;
    }
    return !bytes_printf(out, "%s", suffix);
}

/* A closure's data, two fields after its owner, leads to the function around it. */
static uint64_t find_parent(struct dart_heap *heap, const struct dart_object *function, size_t name_at)
{
    struct dart_object data, parent;
    bool has = heap->class_shift && name_at + 3 < function->count &&
               read_object(heap, function->words[name_at + 3], &data) && data.count > 2 &&
               data.words[1] & 1 && read_object(heap, data.words[2], &parent) &&
               class_of(heap, &parent) == heap->function_class;
    return has ? data.words[2] : 0;
}

bool dart_read_function(struct dart_heap *heap, uint64_t value, struct dart_function *function)
{
    *function = (struct dart_function){0};
    struct bytes names[DEEPEST_CLOSURE] = {0}, class = {0};
    size_t depth = 0;
    bool whole = true;
    for (struct dart_object object; whole && value && depth < DEEPEST_CLOSURE;) {
        size_t at = read_object(heap, value, &object) && may_be(heap, &object, heap->function_class)
                        ? find_name(heap, &object, &names[depth++])
                        : 0;
        whole = at && (depth > 1 || read_owner(heap, object.words[at + 1], &class, &function->script));
        value = whole ? find_parent(heap, &object, at) : 0;
    }
    whole = whole && depth;
    if (whole) {
        const char *own = (const char *)names[0].items, *outermost = (const char *)names[depth - 1].items;
        bool is_tear_off = depth == 2 && !strcmp(own, outermost);
        function->is_forwarder = is_tear_off || !strncmp(own, "dyn:", 4);
        /* A constructor's name has its class in it. */
        if (class.items[0] != ':' && !strchr(outermost, '.'))
            whole =
                put_name(&function->name, (const char *)class.items) && !bytes_printf(&function->name, ".");
        for (size_t i = depth - is_tear_off; whole && i--;)
            whole = put_name(&function->name, (const char *)names[i].items) &&
                    !bytes_printf(&function->name, "%s",
                                  i                        ? "."
                                  : function->is_forwarder ? " (forwarder)"
                                                           : "");
    }
    for (size_t i = 0; i < DEEPEST_CLOSURE; i++)
        vec_free(&names[i]);
    vec_free(&class);
    if (!whole)
        vec_free(&function->name);
    return whole;
}

/* Class ids have 20 bits, or in older releases 16, when the 4 bits below are 0 in all small objects. */
static void learn_classes(struct dart_heap *heap, const struct dart_object *code,
                          const struct dart_code *read)
{
    struct dart_function function;
    struct dart_object object, name, instructions;
    if (!dart_read_function(heap, read->owner, &function))
        return;
    if (function.script && read_object(heap, read->instructions, &instructions) &&
        read_object(heap, read->owner, &object) &&
        read_object(heap, object.words[find_name(heap, &object, &function.name)], &name)) {
        heap->class_shift = (object.words[0] | name.words[0]) >> 12 & 0xf ? 12 : 16;
        heap->code_class = class_of(heap, code);
        heap->instructions_class = class_of(heap, &instructions);
        heap->function_class = class_of(heap, &object);
        heap->string_class = class_of(heap, &name);
    }
    vec_free(&function.name);
}

/* The list of inlined functions is the field before the source map. */
static bool read_source_map(struct dart_heap *heap, uint64_t list_value, uint64_t map_value,
                            struct dart_code *code)
{
    struct dart_object list, map;
    if (!read_object(heap, map_value, &map) || !map.words[1] || map.words[1] > LONGEST_TABLE ||
        !read_object(heap, list_value, &list))
        return false;
    /* Code that inlines nothing may have null for a list. */
    uint64_t size = map.words[1], count = list.count < 3 || list.words[2] & 1 || list.words[2] > LONGEST_TABLE
                                              ? 0
                                              : list.words[2] >> 1;
    if (vec_reserve(&code->source_map, size) ||
        !target_read_all(heap->target, map.address + 2 * sizeof(uint64_t), code->source_map.items, size) ||
        !source_map_fits((struct cursor){.at = code->source_map.items, .left = size}, range_size(code->range),
                         count) ||
        vec_reserve(&code->inlined, count) ||
        !target_read_all(heap->target, list.address + ARRAY_HEADER, code->inlined.items,
                         count * sizeof(uint64_t)))
        return false;
    code->source_map.count = size;
    code->inlined.count = count;
    return true;
}

/* Returns the index of the field that holds the instructions around `address`, or 0. */
static size_t find_instructions(struct dart_heap *heap, const struct dart_object *code, uint64_t address,
                                struct range *range)
{
    enum { LAST_PLACE = 7 };
    for (size_t at = 1; at <= LAST_PLACE && at + 1 < code->count; at++) {
        uint64_t start = code->words[at] - 1 + INSTRUCTIONS_HEADER;
        struct dart_object instructions;
        if (address - start > INSTRUCTIONS_SIZE_MASK || !read_object(heap, code->words[at], &instructions) ||
            !may_be(heap, &instructions, heap->instructions_class))
            continue;
        *range = (struct range){
            start, start + ((uint32_t)instructions.words[1] >> heap->size_shift & INSTRUCTIONS_SIZE_MASK)};
        if (range_holds(*range, address))
            return at;
    }
    return 0;
}

/* A function ends with its current code, the names of its parameters, and its unoptimized code. */
static bool is_unoptimized(struct dart_heap *heap, uint64_t value, uint64_t owner)
{
    enum { FIRST_PLACE = 9 };
    struct dart_object function;
    return read_object(heap, owner, &function) && function.count > FIRST_PLACE + 2 &&
           memmem(&function.words[FIRST_PLACE], 3 * sizeof value, &value, sizeof value);
}

static bool read_code(struct dart_heap *heap, uint64_t value, uint64_t address, struct dart_code *code)
{
    enum { FIELDS_BEFORE_SOURCE_MAP = 5 };
    *code = (struct dart_code){0};
    struct dart_object object;
    size_t at = read_object(heap, value, &object) && may_be(heap, &object, heap->code_class)
                    ? find_instructions(heap, &object, address, &code->range)
                    : 0;
    if (!at)
        return false;
    code->instructions = object.words[at];
    code->owner = object.words[at + 1];
    code->is_optimized = !is_unoptimized(heap, value, code->owner);
    for (at += FIELDS_BEFORE_SOURCE_MAP; at + 1 < object.count && !code->source_map.count; at++)
        read_source_map(heap, object.words[at], object.words[at + 1], code);
    /* Code starts with its entry point. */
    if (!heap->class_shift && code->source_map.count && range_holds(code->range, object.words[1]))
        learn_classes(heap, &object, code);
    if (!heap->class_shift)
        dart_code_free(code);
    return heap->class_shift;
}

/* Some releases keep flags below the size of instructions. Only the true size fits the source map. */
bool dart_read_code(struct dart_heap *heap, uint64_t value, uint64_t address, struct dart_code *code)
{
    enum { MOST_FLAGS = 6 };
    if (heap->class_shift)
        return read_code(heap, value, address, code);
    for (heap->size_shift = 0; heap->size_shift <= MOST_FLAGS; heap->size_shift++)
        if (read_code(heap, value, address, code))
            return true;
    return false;
}

bool dart_code_is_at(struct dart_heap *heap, uint64_t value, const struct dart_code *code)
{
    struct dart_object object;
    uint64_t fields[] = {code->instructions, code->owner};
    return read_object(heap, value, &object) && class_of(heap, &object) == heap->code_class &&
           memmem(object.words, object.count * sizeof(uint64_t), fields, sizeof fields);
}

/* Typed data points at its own elements, whose width is the one at which they rise from 0. */
static bool read_line_starts(struct dart_heap *heap, uint64_t value, struct dart_script *script)
{
    struct dart_object table;
    if (!read_object(heap, value, &table) || table.count < 3 ||
        table.words[1] != table.address + ARRAY_HEADER)
        return false;
    size_t count = MIN(table.words[2] >> 1, (uint64_t)LONGEST_TABLE);
    uint8_t *bytes = mem_zalloc(count * sizeof(uint32_t));
    size_t size = bytes ? target_read(heap->target, table.words[1], bytes, count * sizeof(uint32_t)) : 0;
    bool rises = false;
    for (size_t width = sizeof(uint16_t); !rises && width <= sizeof(uint32_t) && count * width <= size;
         width *= 2) {
        script->line_starts.count = 0;
        rises = true;
        for (size_t i = 0; rises && i < count; i++) {
            uint32_t start = 0;
            memcpy(&start, bytes + i * width, width);
            rises = (i ? start > script->line_starts.items[i - 1] : !start) &&
                    !vec_push(&script->line_starts, start);
        }
    }
    mem_free(bytes);
    if (!rises)
        vec_free(&script->line_starts);
    return rises;
}

static void url_to_path(struct bytes *url)
{
    char *in = (char *)url->items + strlen("file://"), *out = (char *)url->items;
    while (*in) {
        bool is_escape = *in == '%' && strspn(in + 1, "0123456789ABCDEFabcdef") >= 2;
        *out++ = is_escape ? (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16) : *in;
        in += is_escape ? 3 : 1;
    }
    *out = '\0';
    url->count = out - (char *)url->items;
}

bool dart_read_script(struct dart_heap *heap, uint64_t value, struct dart_script *script)
{
    enum { URL = 1, RESOLVED_URL = 2 };
    *script = (struct dart_script){0};
    struct dart_object object;
    if (!read_object(heap, value, &object) || object.count <= RESOLVED_URL)
        return false;
    bool is_file = read_string(heap, object.words[RESOLVED_URL], &script->path) &&
                   !strncmp((const char *)script->path.items, "file:///", 8);
    if (is_file) {
        url_to_path(&script->path);
    } else if (!read_string(heap, object.words[URL], &script->path)) {
        vec_free(&script->path);
        return false;
    }
    return true;
}

void dart_read_lines(struct dart_heap *heap, uint64_t value, struct dart_script *script)
{
    enum { FIRST_PLACE = 3, LAST_PLACE = 4 };
    struct dart_object object;
    bool is_read = read_object(heap, value, &object);
    for (size_t i = FIRST_PLACE; is_read && i <= LAST_PLACE && i < object.count; i++)
        if (read_line_starts(heap, object.words[i], script))
            return;
}

uint32_t dart_script_line(const struct dart_script *script, int32_t offset)
{
    size_t low = 0, high = offset < 0 ? 0 : script->line_starts.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (script->line_starts.items[middle] <= (uint32_t)offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void dart_code_free(struct dart_code *code)
{
    vec_free(&code->source_map);
    vec_free(&code->inlined);
}

void dart_script_free(struct dart_script *script)
{
    vec_free(&script->path);
    vec_free(&script->line_starts);
}
