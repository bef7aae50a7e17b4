/* Chooses between generated code, native symbols and hints, and names each routine once. */
#include "cli/symbols/symbolizer.h"

#include "cli/symbols/elf.h"
#include "cli/terminal.h"

#include <inttypes.h>

/* Room for the call sites of a large program. Code above CACHE_SWEEP bytes is not forgotten byte by byte. */
enum { CACHE_BITS = 18, CACHE_SWEEP = 1 << 16 };

#define JIT_ORIGIN "[jit]"
#define UNKNOWN_NAME "[unknown]"

struct remembered {
    uint64_t address;
    uint32_t version, function;
};

int symbolizer_open(struct symbolizer *symbolizer, const struct recording *recording,
                    const struct texts *hint_paths)
{
    *symbolizer = (struct symbolizer){.decoder = decoder_open(recording->machine),
                                      .cache = zeroed(1 << CACHE_BITS, sizeof(struct remembered))};
    symbolizer->unknown = functions_add(
        &symbolizer->functions, (struct function){UNKNOWN_NAME, UNKNOWN_NAME, FUNCTION_UNKNOWN, false});
    objects_open(&symbolizer->objects, recording);
    generated_load(&symbolizer->generated, recording);
    int error = hint_files_open(&symbolizer->hints, hint_paths);
    if (!error && hint_files_any(&symbolizer->hints))
        generated_find_twins(&symbolizer->generated, symbolizer->decoder);
    return error;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    functions_free(&symbolizer->functions);
    objects_close(&symbolizer->objects);
    generated_free(&symbolizer->generated);
    hint_files_close(&symbolizer->hints);
    decoder_close(symbolizer->decoder);
    free(symbolizer->cache);
}

/* Frees `name`. */
static uint32_t add_function(struct symbolizer *symbolizer, char *name, const char *origin,
                             enum function_kind kind, bool named)
{
    uint32_t id = functions_add(&symbolizer->functions, (struct function){name, origin, kind, named});
    free(name);
    return id;
}

static uint32_t add_generated(struct symbolizer *symbolizer, char *name)
{
    uint64_t fingerprint;
    bool named = !name_to_fingerprint(text_of(name), &fingerprint);
    return add_function(symbolizer, name, JIT_ORIGIN, FUNCTION_GENERATED, named);
}

static char *hinted_name(struct symbolizer *symbolizer, const struct routine *routine)
{
    uint64_t fingerprint = UINT64_MAX;
    if (!hint_files_any(&symbolizer->hints))
        return NULL;
    generated_fingerprint(routine, symbolizer->decoder, &fingerprint);
    struct code entry = routine->entry->code;
    entry.size = entry.bytes ? entry.size : 0;
    struct hint_match match = hint_files_match(&symbolizer->hints, routine->pid, fingerprint, entry);
    if (!match.name)
        return NULL;
    bool uncertain = match.uncertain || (match.kind == HINT_FINGERPRINT && routine->entry->shares_shape);
    return format_text("%s%s", match.name, uncertain ? HINT_UNCERTAIN : "");
}

uint32_t symbolizer_name(struct symbolizer *symbolizer, struct routine *routine)
{
    if (routine->function != NO_ID)
        return routine->function;
    char *name = hinted_name(symbolizer, routine);
    if (!name)
        name = strncmp(routine->name, "_Z", 2) == 0 || strncmp(routine->name, "_R", 2) == 0
                   ? symbol_readable(routine->name)
                   : format_text("%s", routine->name);
    routine->function = add_generated(symbolizer, name);
    return routine->function;
}

static uint32_t name_native(struct symbolizer *symbolizer, const struct object *object,
                            const struct routine *routine)
{
    const char *origin = path_leaf(object->path);
    char *name = *routine->name ? symbol_readable(routine->name)
                                : format_text("%s+0x%" PRIx64, origin, routine->code.address);
    return add_function(symbolizer, name, origin, FUNCTION_NATIVE, *routine->name);
}

static struct frame native_frame(struct symbolizer *symbolizer, const struct occupant *file, uint64_t address)
{
    struct object *object = file->object;
    uint64_t offset = address - file->base;
    struct routine *routine = file->time >= object->since ? object_routine(object, offset) : NULL;
    if (!routine) {
        const char *origin = path_leaf(object->path);
        char *name = format_text(origin[0] == '[' ? "%s" : "[%s]", origin);
        return (struct frame){.function = add_function(symbolizer, name, origin, FUNCTION_NATIVE, false)};
    }
    if (routine->function == NO_ID)
        routine->function = name_native(symbolizer, object, routine);
    return (struct frame){routine, offset - routine->offset, routine->function};
}

static struct frame look_up(struct symbolizer *symbolizer, const struct space *space, uint64_t address)
{
    const struct occupant *file = space_file_at(space, address), *copy = space_generated_at(space, address);
    if (file)
        objects_load(&symbolizer->objects, file->object);
    bool in_elf = file && file->object->is_elf;
    /* A library may be loaded where generated code once was; a mapping of any other file may be that code. */
    if (copy && !(in_elf && file->time > copy->time))
        return (struct frame){copy->routine, address - copy->base,
                              symbolizer_name(symbolizer, copy->routine)};
    return file ? native_frame(symbolizer, file, address) : (struct frame){.function = symbolizer->unknown};
}

static uint32_t apply_address_hint(struct symbolizer *symbolizer, uint32_t id, uint32_t pid, uint64_t address)
{
    struct function function = symbolizer->functions.list.items[id];
    if (function.kind == FUNCTION_NATIVE && function.named)
        return id;
    const char *name = hint_files_at(&symbolizer->hints, pid, address);
    if (!name)
        return id;
    if (function.kind == FUNCTION_NATIVE)
        return add_function(symbolizer, format_text("%s", name), function.origin, FUNCTION_NATIVE, true);
    return add_generated(symbolizer, format_text("%s", name));
}

struct frame symbolizer_find(struct symbolizer *symbolizer, const struct space *space, uint32_t pid,
                             uint64_t address)
{
    struct frame frame = look_up(symbolizer, space, address);
    if (hint_files_any(&symbolizer->hints))
        frame.function = apply_address_hint(symbolizer, frame.function, pid, address);
    return frame;
}

/* Neighbouring addresses have neighbouring slots, so that a range is quick to forget. */
static struct remembered *slot_of(const struct symbolizer *symbolizer, const struct space *space,
                                  uint64_t address)
{
    uint64_t hash = ((address >> 8) + ((uint64_t)space->version << 40)) * UINT64_C(0x9e3779b97f4a7c15);
    return &symbolizer->cache[((hash >> (64 - CACHE_BITS)) + (address & 0xff)) % (1 << CACHE_BITS)];
}

uint32_t symbolizer_recall(struct symbolizer *symbolizer, const struct space *space, uint32_t pid,
                           uint64_t address)
{
    struct remembered *slot = slot_of(symbolizer, space, address);
    /* Processes that share a space may still have hints of their own. */
    if (slot->address != address || slot->version != space->version || symbolizer->hints.by_process)
        *slot = (struct remembered){address, space->version,
                                    symbolizer_find(symbolizer, space, pid, address).function};
    return slot->function;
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
    }
    return space;
}

void symbolizer_find_callees(struct symbolizer *symbolizer, const struct space *space, uint32_t pid,
                             uint64_t address, struct frame frame)
{
    struct routine *routine = frame.routine;
    struct code code = routine->code;
    /* Generated code is as it was before any move, so its targets are right as they stand. */
    uint64_t bias = routine->entry ? 0 : address - frame.offset - code.address;
    struct insn insn;
    for (size_t at = 0; symbolizer->decoder && code.bytes && at < code.size; at += insn.size) {
        insn = decoder_next(symbolizer->decoder, code, at);
        bool transfers = insn.flow == FLOW_CALL || insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH;
        if ((!transfers && !(insn.flags & INSN_ADDRESS)) || range_holds(code_range(code), insn.target))
            continue;
        struct frame target = symbolizer_find(symbolizer, space, pid, insn.target + bias);
        if (target.routine && (transfers || !target.offset))
            must(vec_push(&routine->callees, (struct callee){at, target.function, target.offset}));
    }
}
