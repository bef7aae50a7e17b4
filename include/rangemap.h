/* An ordered map from disjoint address ranges to values. A zeroed one is empty.
 * Any change to the map invalidates the entries it has returned. */
#pragma once

#include "vec.h"

struct range_entry {
    struct range range;
    union {
        void *pointer;
        uint64_t number;
    };
};

struct rangemap_block;

struct rangemap {
    struct rangemap_blocks VEC(struct rangemap_block) blocks;
    size_t count;
    /* Where the last search ended, which is where most begin. So not even readers may share a map. */
    struct rangemap_position {
        uint32_t block, index;
    } finger;
};

/* The first entry that ends after `address`, or NULL. */
struct range_entry *rangemap_from(const struct rangemap *map, uint64_t address);

/* The last entry that starts before `address`, or NULL. */
struct range_entry *rangemap_before(const struct rangemap *map, uint64_t address);

/* The entry that holds `address`, or NULL. */
struct range_entry *rangemap_at(const struct rangemap *map, uint64_t address);

/* The first entry that overlaps `range`, or NULL. */
struct range_entry *rangemap_overlap(const struct rangemap *map, struct range range);

/* Adds an entry that overlaps no other. Returns 0, -EEXIST, -EINVAL for an empty range, or -ENOMEM. */
int rangemap_insert(struct rangemap *map, struct range_entry entry);

/* Removes the entry that holds `address`, if there is one. */
void rangemap_remove(struct rangemap *map, uint64_t address);

/* Takes `range` out of the map: entries inside it go, those across its ends are trimmed, and one
 * around it becomes two with the same value. Returns 0, or -ENOMEM with the upper of the two lost. */
int rangemap_erase(struct rangemap *map, struct range range);

/* Erases `entry.range`, then inserts. */
int rangemap_assign(struct rangemap *map, struct range_entry entry);

void rangemap_free(struct rangemap *map);

/* Visits the entries that overlap `within`, in order. The body may change values, but not the map. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `entry` is declared */
#define rangemap_each(entry, map, within)                                                                    \
    for (struct range_entry *entry = rangemap_overlap(map, within); entry;                                   \
         entry = rangemap_overlap(map, (struct range){entry->range.end, (within).end}))
/* NOLINTEND(bugprone-macro-parentheses) */

#define ALL_ADDRESSES ((struct range){0, UINT64_MAX})
