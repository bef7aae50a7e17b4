/* Pairs them by their lines or by their order, whichever leaves less changed. */
#include "cli/diff/namesakes.h"

#include "cli/terminal.h"

#include <math.h>

/* Whether a function with less of the time is sampled is a matter of chance, so it has no place in the order.
 */
#define HOT_SHARE 0.01

/* Those of one name, by line. */
struct group {
    struct namesake **members;
    size_t count;
};

void namesakes_add(struct namesakes *namesakes, uint32_t name, uint32_t line, enum side side, double share)
{
    uint32_t id = intern_pair(&namesakes->keys, name, line);
    if (id == namesakes->list.count)
        must(vec_push(&namesakes->list, (struct namesake){.name = name, .line = line}));
    namesakes->list.items[id].share[side] += share;
}

static size_t next_hot(struct group group, enum side side, size_t from)
{
    while (from < group.count && group.members[from]->share[side] < HOT_SHARE)
        from++;
    return from;
}

/* Returns the share of the time that changes, or INFINITY if a side has more hot ones than the other. */
static double pair_by_order(struct group group)
{
    double change = 0;
    size_t before = next_hot(group, BEFORE, 0), after = next_hot(group, AFTER, 0);
    for (; before < group.count && after < group.count;
         before = next_hot(group, BEFORE, before + 1), after = next_hot(group, AFTER, after + 1)) {
        struct namesake *old = group.members[before], *new = group.members[after];
        old->goes_by[BEFORE] = new->goes_by[AFTER] = new->line;
        change += fabs(new->share[AFTER] - old->share[BEFORE]);
    }
    return before == after ? change : INFINITY;
}

/* The same, or INFINITY if a hot one has left its line. */
static double change_by_line(struct group group)
{
    double change = 0;
    for (size_t i = 0; i < group.count; i++) {
        const double *share = group.members[i]->share;
        if (share[BEFORE] >= HOT_SHARE && share[AFTER] == 0)
            return INFINITY;
        change += fmax(share[BEFORE], share[AFTER]) >= HOT_SHARE ? fabs(share[AFTER] - share[BEFORE]) : 0;
    }
    return change;
}

static void set_all(struct group group, bool by_line)
{
    for (size_t i = 0; i < group.count; i++) {
        struct namesake *member = group.members[i];
        member->goes_by[BEFORE] = member->goes_by[AFTER] = by_line ? member->line : LINE_UNKNOWN;
    }
}

static void pair_group(struct group group)
{
    size_t present[SIDES] = {0};
    for (size_t i = 0; i < group.count; i++)
        for (int side = 0; side < SIDES; side++)
            present[side] += group.members[i]->share[side] > 0;
    if (MAX(present[BEFORE], present[AFTER]) <= 1)
        return;
    set_all(group, false);
    double by_order = pair_by_order(group), by_line = change_by_line(group);
    if (by_line <= by_order)
        set_all(group, isfinite(by_line));
}

static int compare_places(const void *left, const void *right)
{
    const struct namesake *a = *(struct namesake *const *)left, *b = *(struct namesake *const *)right;
    return a->name != b->name ? (a->name > b->name) - (a->name < b->name)
                              : (a->line > b->line) - (a->line < b->line);
}

void namesakes_pair(struct namesakes *namesakes)
{
    size_t count = namesakes->list.count;
    struct namesake **sorted = zeroed(count, sizeof(struct namesake *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &namesakes->list.items[i];
    qsort(sorted, count, sizeof(struct namesake *), compare_places);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && sorted[end]->name == sorted[start]->name)
            end++;
        pair_group((struct group){sorted + start, end - start});
    }
    free(sorted);
}

uint32_t namesakes_line(const struct namesakes *namesakes, uint32_t name, uint32_t line, enum side side)
{
    uint32_t key[] = {name, line};
    return namesakes->list.items[intern_find(&namesakes->keys, key, sizeof key)].goes_by[side];
}

void namesakes_free(struct namesakes *namesakes)
{
    intern_free(&namesakes->keys);
    vec_free(&namesakes->list);
}
