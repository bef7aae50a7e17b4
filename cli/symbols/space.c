/* Address spaces, copied on write. */
#include "cli/symbols/space.h"

#include "cli/terminal.h"

static uint32_t last_version;

struct space *space_create(void)
{
    struct space *space = zeroed(1, sizeof *space);
    space->users = 1;
    space_renew(space);
    return space;
}

struct space *space_share(struct space *space)
{
    space->users++;
    return space;
}

void space_release(struct space *space)
{
    if (!space || --space->users)
        return;
    rangemap_free(&space->files);
    rangemap_free(&space->generated);
    free(space);
}

void space_renew(struct space *space)
{
    space->version = ++last_version;
}

static void copy_map(struct rangemap *to, const struct rangemap *from)
{
    rangemap_each (entry, from, ALL_ADDRESSES)
        must(rangemap_insert(to, *entry));
}

static struct space *unshare_space(struct space *space)
{
    if (space->users == 1)
        return space;
    struct space *copy = space_create();
    copy_map(&copy->files, &space->files);
    copy_map(&copy->generated, &space->generated);
    space->users--;
    return copy;
}

struct space *space_map(struct space *space, struct range range, const struct occupant *occupant)
{
    if (range.start >= range.end || (!occupant && !rangemap_overlap(&space->files, range)))
        return space;
    space = unshare_space(space);
    space_renew(space);
    must(occupant ? rangemap_assign(&space->files, (struct range_entry){range, {(void *)occupant}})
                  : rangemap_erase(&space->files, range));
    return space;
}

struct space *space_place(struct space *space, const struct occupant *occupant)
{
    struct range range = {occupant->base, occupant->base + occupant->routine->code.size};
    if (range.start >= range.end)
        return space;
    space = unshare_space(space);
    must(rangemap_assign(&space->generated, (struct range_entry){range, {(void *)occupant}}));
    return space;
}

static const struct occupant *occupant_at(const struct rangemap *map, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(map, address);
    return entry ? entry->pointer : NULL;
}

const struct occupant *space_file_at(const struct space *space, uint64_t address)
{
    return occupant_at(&space->files, address);
}

const struct occupant *space_generated_at(const struct space *space, uint64_t address)
{
    return occupant_at(&space->generated, address);
}
