/* Chooses between generated code, native symbols and hints, and names each routine once. */
#include "cli/symbols/symbolizer.h"

#include "cli/symbols/demangle.h"
#include "cli/terminal.h"

#include <inttypes.h>

/* Room for the call sites of a large program. Code above CACHE_SWEEP bytes is not forgotten byte by byte. */
enum { CACHE_BITS = 18, CACHE_SWEEP = 1 << 16 };

#define UNKNOWN_NAME "[unknown]"

struct remembered {
    uint64_t address;
    uint32_t version, frame;
};

int symbolizer_open(struct symbolizer *symbolizer, const struct recording *recording,
                    const struct texts *hint_paths)
{
    *symbolizer = (struct symbolizer){.decoder = decoder_open(recording->machine),
                                      .cache = zeroed(1 << CACHE_BITS, sizeof(struct remembered))};
    symbolizer->unknown =
        functions_add(&symbolizer->functions,
                      (struct profile_function){.name = UNKNOWN_NAME, .certainty = CERTAINTY_FINGERPRINT});
    objects_open(&symbolizer->objects, recording);
    generated_load(&symbolizer->generated, recording);
    names_open(&symbolizer->names, &symbolizer->functions, recording, &symbolizer->generated.note_words);
    symbolizer->address_hints =
        (struct address_hints){.files = &symbolizer->hints, .generated = &symbolizer->generated};
    int error = given_hints_open(&symbolizer->hints, hint_paths);
    if (!error && given_hints_any(&symbolizer->hints))
        generated_find_twins(&symbolizer->generated, symbolizer->decoder);
    return error;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    functions_free(&symbolizer->functions);
    objects_close(&symbolizer->objects);
    generated_free(&symbolizer->generated);
    address_hints_free(&symbolizer->address_hints);
    given_hints_close(&symbolizer->hints);
    names_close(&symbolizer->names);
    decoder_close(symbolizer->decoder);
    free(symbolizer->cache);
}

/* The caller frees it. NULL for no match. */
static char *name_of_match(struct hint_match match, bool is_shared)
{
    struct bytes name = {0};
    if (match.name)
        must(hint_put_name(&name, match, is_shared));
    return (char *)name.items;
}

static char *hinted_name(struct symbolizer *symbolizer, const struct routine *routine)
{
    uint64_t fingerprint = UINT64_MAX;
    if (!given_hints_any(&symbolizer->hints))
        return NULL;
    generated_fingerprint(routine, symbolizer->decoder, &fingerprint);
    struct code entry = routine->entry->code;
    entry.size = entry.bytes ? entry.size : 0;
    struct hint_match match = given_hints_match(&symbolizer->hints, routine->pid, fingerprint, entry);
    return name_of_match(match, routine->entry->shares_shape);
}

uint32_t symbolizer_name(struct symbolizer *symbolizer, struct routine *routine)
{
    if (routine->function != NO_ID)
        return routine->function;
    bool is_mangled = strncmp(routine->name, "_Z", 2) == 0 || strncmp(routine->name, "_R", 2) == 0;
    char *name = is_mangled ? symbol_signature(routine->name) : format_text("%s", routine->name);
    names_add_generated(&symbolizer->names, routine, name, CERTAINTY_STATED);
    /* A hint that only repeats the runtime's name takes no file or line away. */
    char *hint = hinted_name(symbolizer, routine);
    routine->is_hinted = hint && strcmp(hint, symbolizer->functions.list.items[routine->function].name) != 0;
    if (routine->is_hinted)
        names_add_generated(&symbolizer->names, routine, hint, CERTAINTY_HINTED);
    free(hint);
    free(name);
    return routine->function;
}

static struct code_position native_frame(struct symbolizer *symbolizer, const struct occupant *file,
                                         uint64_t address)
{
    struct native_object *object = file->object;
    uint64_t offset = address - file->base;
    struct routine *routine = file->time >= object->since ? object_routine(object, offset) : NULL;
    if (!routine) {
        const char *origin = path_leaf(object->path);
        char *name = format_text(origin[0] == '[' ? "%s" : "[%s]", origin);
        return (struct code_position){
            .function = names_add_native(&symbolizer->names, name, origin, CERTAINTY_FINGERPRINT)};
    }
    if (routine->function == NO_ID)
        routine->function = names_add_symbol(&symbolizer->names, object, routine);
    return (struct code_position){routine, offset - routine->offset, routine->function};
}

/* A file's function that was moved to huge pages or patched looks new to the scanner. */
static bool is_moved_code(const struct occupant *file, const struct occupant *copy, uint64_t address)
{
    return name_to_fingerprint(text_of(copy->routine->name), &(uint64_t){0}) &&
           object_routine(file->object, address - file->base);
}

static struct code_position look_up(struct symbolizer *symbolizer, const struct space *space,
                                    uint64_t address)
{
    const struct occupant *file = space_file_at(space, address), *copy = space_generated_at(space, address);
    if (file)
        objects_load(&symbolizer->objects, file->object);
    bool in_elf = file && file->object->is_elf;
    /* A library may be loaded where generated code once was; a mapping of any other file may be that code. */
    if (copy && !(in_elf && (file->time > copy->time || is_moved_code(file, copy, address))))
        return (struct code_position){copy->routine, address - copy->base,
                                      symbolizer_name(symbolizer, copy->routine)};
    return file ? native_frame(symbolizer, file, address)
                : (struct code_position){.function = symbolizer->unknown};
}

static uint32_t apply_address_hint(struct symbolizer *symbolizer, struct code_position position,
                                   const struct space *space, uint32_t pid, uint64_t address)
{
    struct profile_function function = symbolizer->functions.list.items[position.function];
    if (function.kind == FUNCTION_NATIVE && function_is_named(&function))
        return position.function;
    const struct occupant *copy =
        position.routine && position.routine->entry ? space_generated_at(space, address) : NULL;
    char *name = name_of_match(address_hints_find(&symbolizer->address_hints, pid, address, copy), false);
    if (name && function.kind == FUNCTION_NATIVE)
        return names_add_native(&symbolizer->names, name, function.origin, CERTAINTY_HINTED);
    struct routine hinted = {.function = position.function};
    if (name && strcmp(name, function.name) != 0)
        names_add_generated(&symbolizer->names, &hinted, name, CERTAINTY_HINTED);
    free(name);
    return hinted.function;
}

struct code_position symbolizer_find(struct symbolizer *symbolizer, const struct space *space, uint32_t pid,
                                     uint64_t address)
{
    struct code_position position = look_up(symbolizer, space, address);
    if (given_hints_any(&symbolizer->hints))
        position.function = apply_address_hint(symbolizer, position, space, pid, address);
    return position;
}

/* Lines of another file are those of code that was inlined, whose function the dump does not name. */
static uint32_t line_at(struct code_position position, const char *file)
{
    struct jitdump_debug rest = position.routine->lines;
    struct jitdump_line next, found = {.file = ""};
    while (jitdump_next_line(&rest, &next) &&
           next.address <= position.routine->code.address + position.offset)
        found = next;
    return strcmp(path_leaf(found.file), path_leaf(file)) == 0 ? found.line : 0;
}

static uint32_t add_frame(struct symbolizer *symbolizer, struct code_position position)
{
    const struct profile_function *function = &symbolizer->functions.list.items[position.function];
    struct profile_frame frame = {.function = position.function};
    const struct routine *routine = position.routine;
    if (function->kind == FUNCTION_GENERATED)
        frame.execution = EXECUTION_COMPILED;
    if (!routine || !routine->entry || routine->function != position.function)
        return functions_add_frame(&symbolizer->functions, frame, NULL);
    frame.execution = routine->execution;
    frame.line = line_at(position, function->file);
    return functions_add_frame(&symbolizer->functions, frame, routine->tier);
}

static uint32_t frame_at(struct symbolizer *symbolizer, struct code_position position)
{
    struct routine *routine = position.routine;
    if (!routine || routine->function != position.function || routine->lines.count)
        return add_frame(symbolizer, position);
    if (!routine->frame)
        routine->frame = add_frame(symbolizer, position) + 1;
    return routine->frame - 1;
}

/* Neighbouring addresses have neighbouring slots, so that a range is quick to forget. */
static struct remembered *slot_of(const struct symbolizer *symbolizer, const struct space *space,
                                  uint64_t address)
{
    uint64_t hash = ((address >> 8) + ((uint64_t)space->version << 40)) * UINT64_C(0x9e3779b97f4a7c15);
    return &symbolizer->cache[((hash >> (64 - CACHE_BITS)) + (address & 0xff)) % (1 << CACHE_BITS)];
}

/* Where a slot's entry goes when another needs its place. With one slot for each, a quarter of all frames
 * missed. */
static struct remembered *second_slot(const struct symbolizer *symbolizer, const struct remembered *slot)
{
    return &symbolizer->cache[(slot - symbolizer->cache) ^ 2];
}

void symbolizer_prefetch(const struct symbolizer *symbolizer, const struct space *space, uint64_t address)
{
    __builtin_prefetch(slot_of(symbolizer, space, address));
}

uint32_t symbolizer_recall(struct symbolizer *symbolizer, const struct space *space, uint32_t pid,
                           uint64_t address)
{
    struct remembered *slot = slot_of(symbolizer, space, address);
    struct remembered *second = second_slot(symbolizer, slot);
    /* Processes that share a space may still have hints of their own. */
    if (!symbolizer->hints.by_process) {
        if (slot->address == address && slot->version == space->version)
            return slot->frame;
        if (second->address == address && second->version == space->version)
            return second->frame;
    }
    if (slot->version)
        *second = *slot;
    *slot = (struct remembered){address, space->version,
                                frame_at(symbolizer, symbolizer_find(symbolizer, space, pid, address))};
    return slot->frame;
}

struct space *symbolizer_place(struct symbolizer *symbolizer, struct space *space,
                               const struct occupant *copy)
{
    size_t size = copy->routine->code.size;
    space = space_place(space, copy);
    if (size > CACHE_SWEEP)
        space_renew(space);
    for (size_t i = 0; size <= CACHE_SWEEP && i < size; i++) {
        struct remembered *slot = slot_of(symbolizer, space, copy->base + i);
        if (slot->address == copy->base + i)
            slot->version = 0;
        if (second_slot(symbolizer, slot)->address == copy->base + i)
            second_slot(symbolizer, slot)->version = 0;
    }
    return space;
}

void symbolizer_find_callees(struct symbolizer *symbolizer, const struct space *space, uint32_t pid,
                             uint64_t address, struct code_position position)
{
    struct routine *routine = position.routine;
    struct code code = routine->code;
    /* Generated code is as it was before any move, so its targets are right as they stand. */
    uint64_t bias = routine->entry ? 0 : address - position.offset - code.address;
    struct insn insn;
    for (size_t at = 0; symbolizer->decoder && code.bytes && at < code.size; at += insn.size) {
        insn = decoder_next(symbolizer->decoder, code, at);
        bool transfers = insn.flow == FLOW_CALL || insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH;
        if ((!transfers && !(insn.flags & INSN_ADDRESS)) || range_holds(code_range(code), insn.target))
            continue;
        struct code_position target = symbolizer_find(symbolizer, space, pid, insn.target + bias);
        if (target.routine && (transfers || !target.offset))
            must(vec_push(&routine->callees, (struct callee){at, target.function, target.offset}));
    }
}
