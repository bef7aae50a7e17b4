/* A constant is found as 32 bits in the code, also with a tag of up to five bits below it. */
#include "cli/learn/trial.h"

#include "cli/terminal.h"

/* Any four bytes may spell a constant by chance, but not two of one function this close together. */
enum { NEIGHBOURHOOD = 768, NEIGHBOURS = 8 };

static bool has_neighbour(const struct sites *found, size_t index)
{
    const struct site *site = &found->items[index];
    for (size_t i = index - MIN(index, NEIGHBOURS); i < MIN(found->count, index + NEIGHBOURS + 1); i++) {
        const struct site *other = &found->items[i];
        if (other->function == site->function && other->constant != site->constant &&
            MAX(other->address, site->address) - MIN(other->address, site->address) < NEIGHBOURHOOD)
            return true;
    }
    return false;
}

void sites_find(struct sites *sites, const struct calibration *calibration, struct code code)
{
    uint32_t word;
    for (size_t at = 0; at + sizeof word <= code.size; at++) {
        memcpy(&word, code.bytes + at, sizeof word);
        int tag_bits = 32 - __builtin_clz(word | 1) - CONSTANT_BITS;
        const struct hashmap_entry *constant =
            tag_bits >= 0 ? hashmap_find(&calibration->constants, word >> tag_bits) : NULL;
        if (constant)
            must(vec_push(sites,
                          (struct site){code.address + at, constant->number, .constant = constant->key}));
    }
}

void trial_find_code(struct trial *trial, struct code_timeline *timeline)
{
    struct sites found = {0};
    must(timeline_advance(timeline, NEVER));
    rangemap_each (entry, &timeline->present, ALL_ADDRESSES) {
        const struct code_placement *place = &timeline->placements.items[entry->number];
        uint32_t first = timeline->loads.items[place->load].entry;
        uint64_t start = first == NO_LOAD ? 0 : timeline->loads.items[first].range.start;
        must(rangemap_insert(&trial->pieces, (struct range_entry){entry->range, .number = start}));
        struct code code = memory_copy_at(&trial->memory, entry->range.start);
        code.size = MIN(code.size, range_size(entry->range));
        size_t before = found.count;
        sites_find(&found, &trial->calibration, code);
        for (size_t i = before; i < found.count; i++) {
            found.items[i].piece = entry->range;
            found.items[i].entry = start ?: entry->range.start;
        }
    }
    for (size_t i = 0; i < found.count; i++)
        if (has_neighbour(&found, i))
            must(vec_push(&trial->sites, found.items[i]));
    vec_free(&found);
}

void trial_free(struct trial *trial)
{
    calibration_free(&trial->calibration);
    memory_copy_free(&trial->memory);
    rangemap_free(&trial->pieces);
    vec_free(&trial->sites);
}
