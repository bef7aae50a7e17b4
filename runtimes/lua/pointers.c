/* See pointers.h. */
#include "runtimes/lua/pointers.h"

/* The frames of the largest builtin, string.gsub with its buffer, take 9 KiB. */
enum { SEARCHED_STACK = 16 << 10 };

struct pointer_search pointer_search(struct walk *walk)
{
    struct pointer_search search = {
        .stack = walk_words(walk, align_up(walk->stack.start, 8), range_size(walk->stack))};
    pointer_search_extend(&search, walk->stack.start);
    return search;
}

void pointer_search_extend(struct pointer_search *search, uint64_t address)
{
    search->end = MAX(search->end, address + SEARCHED_STACK);
}

static bool next_word(struct pointer_search *search, uint64_t *word)
{
    if (search->registers_seen < COUNT_OF(preserved_registers)) {
        *word = search->stack.walk->registers[preserved_registers[search->registers_seen++]];
        return true;
    }
    if (!walk_next_word(&search->stack))
        return false;
    *word = search->stack.value;
    search->slot = search->stack.address;
    return search->slot < search->end;
}

bool pointer_search_next(struct pointer_search *search, uint64_t *pointer)
{
    while (next_word(search, pointer))
        if (walk_is_pointer(*pointer) && !range_holds(search->stack.walk->stack, *pointer))
            return true;
    return false;
}
