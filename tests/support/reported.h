/* A sink that spells out the symbols it gets, a line each. */
#pragma once

#include "registered_code.h"

#include <inttypes.h>

static inline void spell_symbol(void *context, const struct reported_symbol *symbol)
{
    struct bytes *out = context;
    bytes_printf(out, "%" PRIx64 "-%" PRIx64 " %s", symbol->range.start, symbol->range.end,
                 symbol->name ? symbol->name : "-");
    for (const struct reported_line *line = symbol->lines; line && line < symbol->lines + symbol->line_count;
         line++)
        bytes_printf(out, " +%u=%s:%u", line->offset, symbol->files + line->file, line->line);
    for (size_t i = 0; i < symbol->rules_size; i++)
        bytes_printf(out, " %02x", symbol->rules[i]);
    bytes_printf(out, "\n");
}

static struct bytes spelt;

/* Empties `SPELT`. */
static inline struct symbol_sink spelling(void)
{
    spelt.count = 0;
    bytes_printf(&spelt, "%s", "");
    return (struct symbol_sink){&spelt, spell_symbol};
}

#define SPELT ((const char *)spelt.items)
