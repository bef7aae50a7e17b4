/* Each step is by a table's rule where there is one, and otherwise by the frame pointer. */
#include "cli/record/unwind/unwinder.h"

#include "cli/files.h"
#include "cli/intern.h"
#include "cli/terminal.h"

/* Above these bits, AArch64 signs its return addresses. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

/* A file and where its first byte would be. Processes share them, so they are never freed. */
struct position {
    struct native_file *file; /* NULL for memory that no file backs */
    uint64_t origin;
};

static struct intern positions;

static const struct position *position_of(const struct range_entry *entry)
{
    return intern_key(&positions, entry->number, NULL);
}

enum map_change unwinder_map(struct unwinder *unwinder, const struct message_mapping *mapping)
{
    struct position position = {0};
    if (mapping_has_file(mapping->path))
        position = (struct position){native_file_get(mapping->path, mapping->inode),
                                     mapping->range.start - mapping->offset};
    uint32_t id = intern_add(&positions, &position, sizeof position);
    uint64_t known = 0;
    bool replaces = false;
    rangemap_each (entry, &unwinder->mappings, mapping->range) {
        if (entry->number == id)
            known += range_size(range_clip(entry->range, mapping->range));
        else if (position_of(entry)->file)
            replaces = true;
    }
    if (known == range_size(mapping->range))
        return MAPPING_SAME;
    must(rangemap_assign(&unwinder->mappings, (struct range_entry){.range = mapping->range, .number = id}));
    return replaces ? MAPPING_REPLACED : MAPPING_ADDED;
}

void unwinder_inherit(struct unwinder *child, const struct unwinder *parent)
{
    rangemap_each (entry, &parent->mappings, ALL_ADDRESSES)
        must(rangemap_insert(&child->mappings, *entry));
}

void unwinder_free(struct unwinder *unwinder)
{
    rangemap_free(&unwinder->mappings);
    jit_code_close(unwinder->jit);
    *unwinder = (struct unwinder){0};
}

struct place {
    struct cfi_table *table; /* NULL outside known code */
    uint64_t address;
};

static struct place locate(struct unwinder *unwinder, uint64_t pc)
{
    struct place place = {0};
    const struct range_entry *entry = rangemap_at(&unwinder->mappings, pc);
    const struct position *position = entry ? position_of(entry) : NULL;
    if (position && position->file)
        place.table = native_file_table(position->file, pc - position->origin, &place.address);
    if (!place.table && unwinder->jit)
        place.table = jit_code_table(unwinder->jit, pc, &place.address);
    return place;
}

static enum cfi_result follow_frame_pointer(struct code stack, struct frame *frame)
{
    uint64_t *registers = frame->registers, record = registers[REGISTER_FP];
    if (record % sizeof record || record < registers[REGISTER_SP] ||
        !memory_word(stack, record + sizeof record, &registers[REGISTER_PC]) ||
        !memory_word(stack, record, &registers[REGISTER_FP]))
        return CFI_FAILED;
    registers[REGISTER_SP] = record + 2 * sizeof record;
    return CFI_CALLER;
}

/* Moves `place` to the frame that a step has led to, if that is believable. */
static bool arrive(struct unwinder *unwinder, enum cfi_result result, const struct frame *from,
                   struct frame *to, struct place *place)
{
    if (result < CFI_CALLER ||
        (result == CFI_CALLER && to->registers[REGISTER_SP] < from->registers[REGISTER_SP]))
        return false;
    uint64_t pc = to->registers[REGISTER_PC] &= ADDRESS_MASK;
    if (pc == from->registers[REGISTER_PC] && to->registers[REGISTER_SP] == from->registers[REGISTER_SP])
        return false;
    /* A call may be the last instruction of its function. */
    *place = locate(unwinder, result == CFI_CALLER ? pc - 1 : pc);
    return place->table;
}

static bool step(struct unwinder *unwinder, struct code stack, struct frame *frame, struct place *place)
{
    struct frame next = *frame;
    enum cfi_result result =
        place->table ? cfi_step(place->table, place->address, stack, &next) : CFI_NO_RULE;
    if (result == CFI_OUTERMOST)
        return false;
    if (!arrive(unwinder, result, frame, &next, place)) {
        next = *frame;
        if (!arrive(unwinder, follow_frame_pointer(stack, &next), frame, &next, place))
            return false;
    }
    *frame = next;
    return true;
}

size_t unwinder_walk(struct unwinder *unwinder, struct frame frame, struct code stack, uint64_t *out,
                     size_t room)
{
    struct place place = locate(unwinder, frame.registers[REGISTER_PC]);
    size_t depth = 0;
    do
        out[depth++] = frame.registers[REGISTER_PC];
    while (depth < room && step(unwinder, stack, &frame, &place));
    return depth;
}
