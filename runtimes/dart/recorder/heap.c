/* Code leads to its instructions and then to its owner; a function to its name and then to its class; a class
 * to its script. Raw words may come before those fields, and others between them. */
#include "runtimes/dart/recorder/heap.h"

#include "runtimes/dart/recorder/object.h"
#include "runtimes/dart/recorder/source_map.h"

enum { INSTRUCTIONS_HEADER = 16, INSTRUCTIONS_SIZE_MASK = (1 << 28) - 1, DEEPEST_CLOSURE = 8 };

/* The index of the first field that holds a pointer, or 0. Entry points come before it, and may be odd. */
static size_t find_name(struct dart_heap *heap, const struct dart_object *function, struct bytes *name)
{
    enum { LAST_PLACE = 3 };
    for (size_t i = 1; i <= LAST_PLACE && i + 1 < function->count; i++)
        if (dart_object_read_string(heap, function->words[i], name))
            return i;
    return 0;
}

/* A URL has a scheme. The class that holds a library's own functions is called "::". */
static bool is_script(struct dart_heap *heap, uint64_t value)
{
    struct dart_object script;
    struct bytes url = {0};
    bool is = dart_object_read(heap, value, &script) &&
              dart_object_read_string(heap, script.words[1], &url) && url.items[0] != ':' &&
              strchr((const char *)url.items, ':');
    vec_free(&url);
    return is;
}

/* The owner is a class, or a patch that leads to its class and has a script of its own. */
static bool read_owner(struct dart_heap *heap, uint64_t value, struct bytes *name, uint64_t *script)
{
    struct dart_object owner, class;
    if (!dart_object_read(heap, value, &owner) || (!dart_object_read_string(heap, owner.words[1], name) &&
                                                   (!dart_object_read(heap, owner.words[1], &class) ||
                                                    !dart_object_read_string(heap, class.words[1], name))))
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
               dart_object_read(heap, function->words[name_at + 3], &data) && data.count > 2 &&
               data.words[1] & 1 && dart_object_read(heap, data.words[2], &parent) &&
               dart_object_class(heap, &parent) == heap->function_class;
    return has ? data.words[2] : 0;
}

bool dart_read_function(struct dart_heap *heap, uint64_t value, struct dart_function *function)
{
    *function = (struct dart_function){0};
    struct bytes names[DEEPEST_CLOSURE] = {0}, class = {0};
    size_t depth = 0;
    bool whole = true;
    for (struct dart_object object; whole && value && depth < DEEPEST_CLOSURE;) {
        size_t at =
            dart_object_read(heap, value, &object) && dart_object_may_be(heap, &object, heap->function_class)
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
    if (function.script && dart_object_read(heap, read->instructions, &instructions) &&
        dart_object_read(heap, read->owner, &object) &&
        dart_object_read(heap, object.words[find_name(heap, &object, &function.name)], &name)) {
        heap->class_shift = (object.words[0] | name.words[0]) >> 12 & 0xf ? 12 : 16;
        heap->code_class = dart_object_class(heap, code);
        heap->instructions_class = dart_object_class(heap, &instructions);
        heap->function_class = dart_object_class(heap, &object);
        heap->string_class = dart_object_class(heap, &name);
    }
    vec_free(&function.name);
}

/* The list of inlined functions is the field before the source map. */
static bool read_source_map(struct dart_heap *heap, uint64_t list_value, uint64_t map_value,
                            struct dart_code *code)
{
    struct dart_object list, map;
    if (!dart_object_read(heap, map_value, &map) || !map.words[1] || map.words[1] > LONGEST_TABLE ||
        !dart_object_read(heap, list_value, &list))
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
        if (address - start > INSTRUCTIONS_SIZE_MASK ||
            !dart_object_read(heap, code->words[at], &instructions) ||
            !dart_object_may_be(heap, &instructions, heap->instructions_class))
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
    return dart_object_read(heap, owner, &function) && function.count > FIRST_PLACE + 2 &&
           memmem(&function.words[FIRST_PLACE], 3 * sizeof value, &value, sizeof value);
}

static bool read_code(struct dart_heap *heap, uint64_t value, uint64_t address, struct dart_code *code)
{
    enum { FIELDS_BEFORE_SOURCE_MAP = 5 };
    *code = (struct dart_code){0};
    struct dart_object object;
    size_t at = dart_object_read(heap, value, &object) && dart_object_may_be(heap, &object, heap->code_class)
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
    return dart_object_read(heap, value, &object) && dart_object_class(heap, &object) == heap->code_class &&
           memmem(object.words, object.count * sizeof(uint64_t), fields, sizeof fields);
}

void dart_code_free(struct dart_code *code)
{
    vec_free(&code->source_map);
    vec_free(&code->inlined);
}
