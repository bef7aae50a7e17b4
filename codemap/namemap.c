/* The names lie back to back in one buffer, which is repacked once half of them are dead. */
#include "namemap.h"

enum { LEAST_REPACK = 64 * 1024 };

static const char *name_of(const struct namemap *map, const struct range_entry *entry)
{
    return (const char *)map->names.items + entry->number;
}

static int store(struct bytes *names, struct text name)
{
    return vec_append(names, name.at, name.size) || vec_push(names, '\0') ? -ENOMEM : 0;
}

static void repack(struct namemap *map)
{
    struct bytes kept = {0};
    size_t size = 0;
    rangemap_each (entry, &map->ranges, ALL_ADDRESSES)
        size += strlen(name_of(map, entry)) + 1;
    map->name_count = map->ranges.count;
    if (vec_reserve(&kept, size))
        return;
    rangemap_each (entry, &map->ranges, ALL_ADDRESSES) {
        struct text name = text_of(name_of(map, entry));
        entry->number = kept.count;
        store(&kept, name);
    }
    vec_free(&map->names);
    map->names = kept;
}

int namemap_assign(struct namemap *map, struct range range, struct text name)
{
    if (map->name_count > 2 * map->ranges.count && map->names.count > LEAST_REPACK)
        repack(map);
    struct range_entry entry = {.range = range, .number = map->names.count};
    int error = store(&map->names, name) ?: rangemap_insert(&map->ranges, entry);
    map->name_count++;
    return error == -EEXIST ? rangemap_assign(&map->ranges, entry) : error;
}

const char *namemap_within(const struct namemap *map, struct range within, struct range *range)
{
    const struct range_entry *entry = rangemap_overlap(&map->ranges, within);
    if (!entry)
        return NULL;
    *range = entry->range;
    return name_of(map, entry);
}

void namemap_erase(struct namemap *map, struct range range)
{
    rangemap_erase(&map->ranges, range);
    if (!map->ranges.count)
        namemap_free(map);
}

void namemap_free(struct namemap *map)
{
    rangemap_free(&map->ranges);
    vec_free(&map->names);
    *map = (struct namemap){0};
}
