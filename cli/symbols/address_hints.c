/* Gathers the lines and the code that start at one address, for hint_for_occupant to pair. */
#include "cli/symbols/address_hints.h"

#include "cli/terminal.h"

static int compare_places(const void *left, const void *right)
{
    const struct routine_placement *a = left, *b = right;
    return a->pid != b->pid ? (a->pid > b->pid) - (a->pid < b->pid)
                            : compare_leading_u64(&a->address, &b->address);
}

static int compare_places_then_times(const void *left, const void *right)
{
    return compare_places(left, right) ?: compare_placements(left, right);
}

/* The placements at one address, in order of time. The result is not to be freed. */
static struct routine_placements placements_at(struct address_hints *hints, uint32_t pid, uint64_t address)
{
    struct routine_placements *all = &hints->by_address;
    if (!all->count) {
        must(vec_append(all, hints->generated->placements.items, hints->generated->placements.count));
        vec_sort(all, compare_places_then_times);
    }
    struct routine_placement wanted = {.pid = pid, .address = address};
    struct routine_placements found = {
        bsearch(&wanted, all->items, all->count, sizeof wanted, compare_places), 0, 0};
    while (found.items && found.items > all->items && compare_places(found.items - 1, &wanted) == 0)
        found.items--;
    while (found.items && found.items + found.count < all->items + all->count &&
           compare_places(found.items + found.count, &wanted) == 0)
        found.count++;
    return found;
}

/* A record with the stamp of the one before renames that, and one with its name repeats it. */
static struct hint_match choose(struct address_hints *hints, uint32_t pid, const struct occupant *copy)
{
    struct address_users lines = {0}, occupants = {0};
    struct routine_placements placements = placements_at(hints, copy->routine->pid, copy->base);
    size_t which = 0;
    vec_each (placement, &placements) {
        const struct routine *routine = &hints->generated->routines.items[placement->routine];
        if (occupants.count && (placement->stamp == placement[-1].stamp ||
                                strcmp(routine->name, occupants.items[occupants.count - 1].name) == 0))
            occupants.count--;
        if (routine == copy->routine)
            which = occupants.count;
        must(vec_push(&occupants, (struct address_user){routine->code.size, routine->name}));
    }
    given_hints_starting_at(hints->files, pid, copy->base, &lines);
    struct hint_match match = hint_for_occupant(&lines, &occupants, which);
    vec_free(&lines);
    vec_free(&occupants);
    return match;
}

/* Whether other code that started at `start` took a part of this copy's place, or gave it up. */
static bool has_rival_at(struct address_hints *hints, const struct occupant *copy, uint64_t start)
{
    struct range own = {copy->base, copy->base + copy->routine->code.size};
    struct routine_placements placements = placements_at(hints, copy->routine->pid, start);
    vec_each (placement, &placements) {
        const struct routine *rival = &hints->generated->routines.items[placement->routine];
        if (placement->stamp != copy->time && rival->entry != copy->routine->entry &&
            range_overlaps(own, (struct range){start, start + rival->code.size}))
            return true;
    }
    return false;
}

struct hint_match address_hints_find(struct address_hints *hints, uint32_t pid, uint64_t address,
                                     const struct occupant *copy)
{
    const struct address_line *line = given_hints_at(hints->files, pid, address);
    struct hint_match match = {line ? line->name : NULL, HINT_ADDRESS, false};
    if (!line || !copy || !has_rival_at(hints, copy, line->range.start))
        return match;
    uint64_t key[] = {pid, (uintptr_t)copy};
    uint32_t id = intern_add(&hints->copies, key, sizeof key);
    if (id == hints->chosen.count)
        must(vec_push(&hints->chosen, choose(hints, pid, copy)));
    return hints->chosen.items[id];
}

void address_hints_free(struct address_hints *hints)
{
    vec_free(&hints->by_address);
    vec_free(&hints->chosen);
    intern_free(&hints->copies);
}
