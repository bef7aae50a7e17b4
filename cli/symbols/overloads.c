/* A large file has 100,000 symbols, so only those that start like the one in question are demangled. */
#include "cli/symbols/overloads.h"

#include "cli/symbols/demangle.h"
#include "cli/terminal.h"
#include "hash.h"

#include <ctype.h>

struct overload_member {
    size_t next;   /* in its group, plus 1 */
    uint64_t name; /* a hash, or 0 until it is needed */
};

static bool is_cxx(const char *symbol)
{
    return strncmp(symbol, "_Z", 2) == 0;
}

/* A hash of the identifiers that a symbol starts with. In the Itanium ABI each follows its length, a nested
 * name has several behind "N" and its qualifiers, "St" is std and "L" is static. */
static uint64_t group_of(const char *symbol)
{
    if (!is_cxx(symbol))
        return hash_bytes(symbol, strcspn(symbol, ".@"));
    const char *at = symbol + strspn(symbol, "_Z");
    bool is_nested = *at == 'N';
    at += strspn(at, "NrVKRO");
    at += strncmp(at, "St", 2) == 0 ? 2 : 0;
    uint64_t group = 0;
    while (isdigit((uint8_t)at[*at == 'L']) && (is_nested || !group)) {
        char *identifier;
        size_t size = strtoul(at + (*at == 'L'), &identifier, 10);
        size = strnlen(identifier, MIN(size, (size_t)UINT16_MAX));
        group = 31 * group + hash_bytes(identifier, size);
        at = identifier + size;
    }
    return group;
}

static void form_groups(struct overloads *overloads, const struct routines *routines)
{
    overloads->members = zeroed(routines->count, sizeof *overloads->members);
    for (size_t i = routines->count; i--;) {
        struct hashmap_entry *group =
            must_have(hashmap_add(&overloads->groups, group_of(routines->items[i].name) ?: 1));
        overloads->members[i].next = group->number;
        group->number = i + 1;
    }
}

static uint64_t hash_and_free(char *text)
{
    uint64_t hash = hash_bytes(text, strlen(text));
    free(text);
    return hash;
}

static uint64_t name_of(struct overloads *overloads, const struct routines *routines, size_t index)
{
    uint64_t *name = &overloads->members[index].name;
    return *name = *name ?: hash_and_free(symbol_readable(routines->items[index].name));
}

const struct routine *overloads_find(struct overloads *overloads, const struct routines *routines,
                                     const struct routine *routine)
{
    if (!is_cxx(routine->name))
        return NULL;
    if (!overloads->members)
        form_groups(overloads, routines);
    uint64_t name = name_of(overloads, routines, routine - routines->items);
    uint64_t signature = hash_and_free(symbol_signature(routine->name));
    for (size_t member = hashmap_find(&overloads->groups, group_of(routine->name) ?: 1)->number; member;
         member = overloads->members[member - 1].next) {
        const struct routine *other = &routines->items[member - 1];
        if (other != routine && name_of(overloads, routines, member - 1) == name &&
            hash_and_free(symbol_signature(other->name)) != signature)
            return other;
    }
    return NULL;
}

void overloads_free(struct overloads *overloads)
{
    hashmap_free(&overloads->groups);
    free(overloads->members);
}
