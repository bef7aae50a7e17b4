/* Of two functions with one hash, the earlier gets a second number if it comes again. Readers merge them. */
#include "cli/recording/function_numbers.h"

#include "cli/terminal.h"
#include "hash.h"

static void enter(struct function_numbers *table, struct numbered_function *function)
{
    struct hashmap_entry *by_number = must_have(hashmap_add(&table->by_number, function->number));
    struct hashmap_entry *by_hash = must_have(hashmap_add(&table->by_hash, function->hash));
    by_number->pointer = by_hash->pointer = function;
}

uint32_t function_numbers_add(struct function_numbers *table, const struct bytes *event)
{
    uint64_t hash = hash_bytes(event->items, event->count);
    struct numbered_function *function = hashmap_pointer(&table->by_hash, hash);
    if (function && function->size == event->count &&
        memcmp(function->event, event->items, event->count) == 0)
        return function->number;
    function = zeroed(1, sizeof *function + event->count);
    *function = (struct numbered_function){.hash = hash, .number = ++table->last, .size = event->count};
    memcpy(function->event, event->items, event->count);
    enter(table, function);
    return table->last;
}

void function_numbers_keep(struct function_numbers *table, const struct hashmap *kept)
{
    struct function_numbers before = *table;
    *table = (struct function_numbers){.last = before.last};
    hashmap_each (entry, &before.by_number)
        if (hashmap_find(kept, entry->key))
            enter(table, entry->pointer);
        else
            free(entry->pointer);
    hashmap_free(&before.by_number);
    hashmap_free(&before.by_hash);
}

void function_numbers_free(struct function_numbers *table)
{
    function_numbers_keep(table, &(struct hashmap){0});
}
