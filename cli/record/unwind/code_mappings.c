/* Mappings of one file with one bias make one mapped_file. */
#include "cli/record/unwind/code_mappings.h"

#include "cli/record/unwind/native_file.h"
#include "cli/terminal.h"

enum { SITE_BITS = 10 };

static struct mapped_file *add_file(struct code_mappings *mappings, const struct mapped_file *wanted)
{
    vec_each (known, &mappings->files) {
        struct mapped_file *file = *known;
        if (file->contents != wanted->contents || file->bias != wanted->bias)
            continue;
        file->range = (struct range){MIN(file->range.start, wanted->range.start),
                                     MAX(file->range.end, wanted->range.end)};
        return file;
    }
    must(vec_push(&mappings->files, must_have(mem_copy(wanted, sizeof *wanted))));
    return mappings->files.items[mappings->files.count - 1];
}

/* `wanted` may be NULL. */
static size_t add_placement(struct code_mappings *mappings, const struct mapped_file *wanted, uint64_t origin)
{
    struct mapped_file *file = wanted ? add_file(mappings, wanted) : NULL;
    vec_each (placement, &mappings->placements)
        if (placement->file == file && placement->origin == origin)
            return placement - mappings->placements.items;
    must(vec_push(&mappings->placements, (struct file_placement){file, origin}));
    return mappings->placements.count - 1;
}

static size_t place_file(struct code_mappings *mappings, struct range range, uint64_t offset,
                         const struct held_file *held)
{
    struct native_file *contents = native_file_get(held_file_number(held));
    struct mapped_file file = {held_file_path(held), range,
                               range.start - native_file_address(contents, offset), contents};
    return add_placement(mappings, &file, range.start - offset);
}

bool code_mappings_add(struct code_mappings *mappings, struct range range, uint64_t offset,
                       const struct held_file *held)
{
    size_t id = held ? place_file(mappings, range, offset, held) : add_placement(mappings, NULL, 0);
    uint64_t known = 0;
    rangemap_each (entry, &mappings->by_address, range)
        if (entry->number == id)
            known += range_size(range_clip(entry->range, range));
    if (known == range_size(range))
        return false;
    must(rangemap_assign(&mappings->by_address, (struct range_entry){range, .number = id}));
    mem_free(mappings->sites);
    mappings->sites = NULL;
    return true;
}

void code_mappings_inherit(struct code_mappings *child, const struct code_mappings *parent)
{
    vec_each (placement, &parent->placements)
        add_placement(child, placement->file, placement->origin);
    rangemap_each (entry, &parent->by_address, ALL_ADDRESSES)
        must(rangemap_insert(&child->by_address, *entry));
}

void code_mappings_free(struct code_mappings *mappings)
{
    vec_each (file, &mappings->files)
        mem_free(*file);
    mem_free(mappings->sites);
    vec_free(&mappings->files);
    vec_free(&mappings->placements);
    rangemap_free(&mappings->by_address);
}

struct code_site *code_mappings_site(struct code_mappings *mappings, uint64_t address)
{
    if (!mappings->sites)
        mappings->sites = must_have(mem_zalloc(sizeof *mappings->sites << SITE_BITS));
    struct code_site *site = &mappings->sites[(address ^ address >> SITE_BITS) % (1 << SITE_BITS)];
    if (site->address == address)
        return site;
    const struct range_entry *entry = rangemap_at(&mappings->by_address, address);
    struct file_placement placement =
        entry ? mappings->placements.items[entry->number] : (struct file_placement){0};
    *site = (struct code_site){address, address - placement.origin, placement.file, .is_executable = entry};
    site->is_native = site->file && native_file_has_code(site->file->contents, site->file_offset);
    return site;
}
