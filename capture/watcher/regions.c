/* Each attribute has a map of its own, so a split or a merge copies nothing. Where memory is short a
 * stretch drops out, and the next reading of the mappings brings it back. */
#include "capture/watcher/regions.h"

#include <elf.h>
#include <sys/mman.h>

static void assign_merged(struct rangemap *map, struct range range, uint64_t number)
{
    const struct range_entry *below = rangemap_at(map, range.start - 1), *above = rangemap_at(map, range.end);
    struct range_entry *same = rangemap_at(map, range.start);
    if (below && below->number == number)
        range.start = below->range.start;
    if (above && above->number == number)
        range.end = above->range.end;
    if (same && same->range.start == range.start && same->range.end == range.end)
        same->number = number;
    else
        rangemap_assign(map, (struct range_entry){range, .number = number});
}

bool regions_next(const struct regions *regions, struct range *rest, struct region *region)
{
    const struct range_entry *entry = rangemap_overlap(&regions->state, *rest);
    if (!entry)
        return false;
    *region = (struct region){range_clip(entry->range, *rest), (unsigned)entry->number};
    rest->start = region->range.end;
    return true;
}

bool regions_next_gap(const struct regions *regions, struct range *rest, struct range *gap)
{
    const struct range_entry *entry;
    while ((entry = rangemap_overlap(&regions->state, *rest)) && entry->range.start <= rest->start)
        rest->start = MIN(entry->range.end, rest->end);
    *gap = (struct range){rest->start, entry ? entry->range.start : rest->end};
    rest->start = gap->end;
    return gap->start < gap->end;
}

void regions_add(struct regions *regions, struct region region, uint64_t since, uint64_t generator)
{
    assign_merged(&regions->state, region.range, region.state);
    assign_merged(&regions->since, region.range, since);
    assign_merged(&regions->generators, region.range, generator);
}

void regions_free(struct regions *regions)
{
    rangemap_free(&regions->state);
    rangemap_free(&regions->since);
    rangemap_free(&regions->generators);
}

void regions_remove(struct regions *regions, struct range range)
{
    rangemap_erase(&regions->state, range);
    rangemap_erase(&regions->since, range);
    rangemap_erase(&regions->generators, range);
}

void regions_change(struct regions *regions, struct range range, unsigned clear, unsigned set)
{
    for (struct region region; regions_next(regions, &range, &region);)
        if (region.state != ((region.state & ~clear) | set))
            assign_merged(&regions->state, region.range, (region.state & ~clear) | set);
}

uint64_t regions_since(const struct regions *regions, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&regions->since, address);
    return entry ? entry->number : 0;
}

void regions_set_since(struct regions *regions, struct range range, uint64_t stamp)
{
    assign_merged(&regions->since, range, stamp);
}

struct range regions_merged(const struct regions *regions, struct region region)
{
    const unsigned kind = REGION_PROT | REGION_SHARED | REGION_FILE | REGION_HIDING;
    struct range range = region.range;
    const struct range_entry *entry;
    while ((entry = rangemap_at(&regions->state, range.start - 1)) &&
           !((entry->number ^ region.state) & kind))
        range.start = entry->range.start;
    while ((entry = rangemap_at(&regions->state, range.end)) && !((entry->number ^ region.state) & kind))
        range.end = entry->range.end;
    return range;
}

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

/* perf has better names for a library's code than we do, even where the host has patched it. */
static bool is_elf(struct target *target, struct mapping mapping)
{
    /* A program's segments lie at their offsets in the file, or at most a few huge pages above. */
    const uint64_t slack = 8 << 20, origin = mapping.range.start - MIN(mapping.offset, mapping.range.start);
    struct mapping head = {.range.end = origin - MIN(slack, origin)};
    while (target_find_mapping(target, head.range.end, 0, &head) && head.range.start <= mapping.range.start) {
        char magic[SELFMAG];
        if (head.inode == mapping.inode && head.device == mapping.device && !head.offset &&
            target_read_all(target, head.range.start, magic, sizeof magic) &&
            !memcmp(magic, ELFMAG, sizeof magic))
            return true;
    }
    return false;
}

bool regions_is_marker(const char *path)
{
    return strstr(path, "/jit-") && strstr(path, ".dump");
}

unsigned regions_classify(struct target *target, struct mapping mapping)
{
    const char *path = mapping.path;
    unsigned state = mapping.prot | (mapping.shared ? REGION_SHARED : 0);
    if (!*path || starts_with(path, "[anon:"))
        return state;
    if (*path == '[' && !starts_with(path, "[anon_shmem:"))
        return strcmp(path, "[heap]") ? REGION_NONE : state | REGION_HIDING;

    state |= REGION_FILE | (starts_with(path, "/memfd:") ? 0 : REGION_HIDING);
    bool nameless = strstr(path, " (deleted)") || !strcmp(path, "/dev/zero");
    state |= mapping.shared || nameless ? 0 : REGION_IMAGE;
    bool loaded = state & REGION_IMAGE && !(mapping.prot & PROT_WRITE);
    return loaded || regions_is_marker(path) || (!mapping.shared && is_elf(target, mapping)) ? REGION_NONE
                                                                                             : state;
}

bool regions_is_stack(struct target *target, struct mapping mapping)
{
    enum { LARGEST_GUARD = 1 << 20 };
    struct mapping guard, main_stack;
    /* libc makes its threads' stacks executable only along with the main one. */
    return !mapping.inode && (mapping.prot & PROT_WRITE) &&
           target_find_mapping(target, mapping.range.start - 1, 0, &guard) && guard.prot == PROT_NONE &&
           guard.range.end == mapping.range.start && range_size(guard.range) <= LARGEST_GUARD &&
           target_find_mapping(target, target->main_stack, 0, &main_stack) && (main_stack.prot & PROT_EXEC);
}
