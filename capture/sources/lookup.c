#include "capture/sources/lookup.h"

/* A runtime files its record just after it has written the code, and may be preempted in between. */
enum { SCANS_ASKED = 3 };

struct answer_sink {
    struct lookups *lookups;
    struct symbol_sink next;
};

void lookups_add(struct lookups *lookups, struct range found)
{
    if (lookups->look_up)
        rangemap_assign(&lookups->unnamed, (struct range_entry){found, .number = lookups->scans});
}

void lookups_forget(struct lookups *lookups, struct range range)
{
    rangemap_erase(&lookups->unnamed, range);
}

static void take_answer(void *context, const struct reported_symbol *symbol)
{
    struct answer_sink *sink = context;
    if (!is_function_range(symbol->range))
        return;
    lookups_forget(sink->lookups, symbol->range);
    sink->next.take(sink->next.context, symbol);
}

void lookups_ask(struct lookups *lookups, struct target *target, struct symbol_sink sink)
{
    struct answer_sink answers = {lookups, sink};
    if (lookups->unnamed.count)
        lookups->look_up(&(struct code_question){target, &lookups->unnamed, {&answers, take_answer}});
}

void lookups_end_scan(struct lookups *lookups)
{
    lookups->scans++;
    const struct range_entry *entry;
    for (uint64_t at = 0; (entry = rangemap_from(&lookups->unnamed, at));) {
        at = entry->range.end;
        if (lookups->scans - entry->number >= SCANS_ASKED)
            rangemap_remove(&lookups->unnamed, entry->range.start);
    }
}

void lookups_free(struct lookups *lookups)
{
    rangemap_free(&lookups->unnamed);
}
