/* The rule for "?", and the pairing of address lines with the code that came and went there. */
#include "hint_policy.h"

#define SHARED UINT64_MAX /* in place of a holder's number */

const struct shape_holder *shape_holders_only(const struct shape_holders *holders, uint64_t fingerprint)
{
    const struct hashmap_entry *entry = hashmap_find(&holders->by_fingerprint, fingerprint);
    return entry && entry->number != SHARED ? &holders->list.items[entry->number] : NULL;
}

int shape_holders_add(struct shape_holders *holders, uint64_t fingerprint, struct shape_holder holder,
                      bool earlier_is_gone)
{
    struct hashmap_entry *entry = hashmap_find(&holders->by_fingerprint, fingerprint);
    if (!entry) {
        struct hashmap_entry first = {.key = fingerprint, .number = holders->list.count};
        return vec_push(&holders->list, holder) ?: hashmap_put(&holders->by_fingerprint, first);
    }
    if (entry->number == SHARED)
        return 0;
    struct shape_holder *earlier = &holders->list.items[entry->number];
    if (earlier_is_gone || earlier->address == holder.address ||
        (holder.identity && earlier->identity == holder.identity)) {
        *earlier = holder;
        return 0;
    }
    entry->number = SHARED;
    return 1;
}

bool shape_is_shared(const struct shape_holders *holders, uint64_t fingerprint)
{
    const struct hashmap_entry *entry = hashmap_find(&holders->by_fingerprint, fingerprint);
    return entry && entry->number == SHARED;
}

void shape_holders_free(struct shape_holders *holders)
{
    hashmap_free(&holders->by_fingerprint);
    vec_free(&holders->list);
}

int hint_put_name(struct bytes *out, struct hint_match match, bool is_shared)
{
    bool is_uncertain = match.uncertain || (match.kind == HINT_FINGERPRINT && is_shared);
    return bytes_printf(out, "%s%s", match.name, is_uncertain ? HINT_UNCERTAIN : "");
}

static const struct address_user *with_name(const struct address_users *users, const char *name)
{
    vec_each (user, users)
        if (strcmp(user->name, name) == 0)
            return user;
    return NULL;
}

/* Among the first `count`. */
static size_t count_of_size(const struct address_users *users, size_t count, uint64_t size)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += users->items[i].size == size;
    return found;
}

/* The line that is as far down among those of its size as the occupant is, or else the last of that size. */
static struct hint_match pair_by_size(const struct address_users *lines,
                                      const struct address_users *occupants, size_t which)
{
    uint64_t size = occupants->items[which].size;
    bool pairs_up =
        count_of_size(lines, lines->count, size) == count_of_size(occupants, occupants->count, size);
    size_t before = count_of_size(occupants, which, size);
    struct hint_match match = {.kind = HINT_ADDRESS};
    vec_each (line, lines) {
        if (line->size != size)
            continue;
        match.uncertain |= !pairs_up && match.name && strcmp(match.name, line->name) != 0;
        match.name = line->name;
        if (pairs_up && !before--)
            break;
    }
    return match;
}

/* The evidence, from the best: the library applied the line while the program ran; sizes; order. */
struct hint_match hint_for_occupant(const struct address_users *lines, const struct address_users *occupants,
                                    size_t which)
{
    struct hint_match match = {.kind = HINT_ADDRESS};
    if (!lines->count || !lines->items || !occupants->items)
        return match;
    const struct address_user *last = &lines->items[lines->count - 1];
    const struct address_user *own =
        occupants->count == 1 ? last : with_name(lines, occupants->items[which].name);
    if (own)
        return (struct hint_match){own->name, HINT_ADDRESS, false};
    match = pair_by_size(lines, occupants, which);
    if (!match.name && lines->count == occupants->count)
        match.name = lines->items[which].name;
    else if (!match.name && !count_of_size(occupants, occupants->count, last->size))
        match = (struct hint_match){last->name, HINT_ADDRESS, lines->count > 1};
    if (match.name && with_name(occupants, match.name))
        match.name = NULL;
    return match;
}
