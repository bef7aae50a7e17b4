#include "runtimes/activities.h"

#include "runtimes/mark_activity.h"
#include "runtimes/mentions.h"

static const struct runtime_activity *match(const struct runtime_activity *activities, const char *symbol)
{
    for (const struct runtime_activity *activity = activities; activity->name; activity++)
        for (const char *const *part = activity->symbols; *part; part++)
            if (strstr(symbol, *part))
                return activity;
    return NULL;
}

static const char *symbol_at(const struct activity_finder *finder, uint64_t address)
{
    struct file_symbol symbol;
    if (finder->symbol_at)
        return finder->symbol_at(finder->context, address);
    return mapped_file_symbol_at(finder->file, address, &symbol) ? symbol.name : NULL;
}

/* Moves `*activity` from the start of a list to the one that matches. */
static bool match_string(void *activity, const char *text)
{
    const struct runtime_activity **place = activity, *found = match(*place, text);
    *place = found ?: *place;
    return found;
}

static const struct runtime_activity *look_up(const struct activity_finder *finder, uint64_t address)
{
    const struct runtime_activity *activity = finder->activities;
    if (finder->goes_by_strings)
        return function_mentions(finder->file, address, match_string, &activity) ? activity : NULL;
    const char *symbol = symbol_at(finder, address);
    return symbol ? match(activity, symbol) : NULL;
}

static bool can_be_in_activity(const struct activity_finder *finder, const struct source_frame *frame)
{
    return frame->function == FUNCTION_BY_ADDRESS || finder->is_self_hosted ||
           (finder->symbol_at && range_holds(finder->file->range, frame->address));
}

static const struct runtime_activity *activity_at(struct activity_finder *finder, uint64_t address)
{
    if (!range_holds(finder->file->range, address))
        return NULL;
    const struct hashmap_entry *known = hashmap_find(&finder->by_address, address);
    if (known)
        return known->pointer;
    const struct runtime_activity *activity = look_up(finder, address);
    hashmap_put(&finder->by_address, (struct hashmap_entry){address, {(void *)activity}});
    return activity;
}

void activity_finder_mark(struct activity_finder *finder, struct unwound_stack *stack)
{
    const struct runtime_activity *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < stack->count && can_be_in_activity(finder, &stack->frames[i]); i++) {
        const struct runtime_activity *activity = activity_at(finder, stack->frames[i].address - (i > 0));
        if (activity && (!found || activity == found)) {
            found = activity;
            count = i + 1;
        }
    }
    if (found)
        stack_mark_activity(
            stack, count,
            process_function(finder->process,
                             &(struct source_function){.name = found->name, .language = finder->language}));
}
