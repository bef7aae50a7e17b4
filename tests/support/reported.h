/* A sink that spells out the claims it gets, a line each. */
#pragma once

#include "registered_code.h"

#include <inttypes.h>

static inline void spell_claim(void *context, const struct reported_symbol *claim)
{
    struct bytes *out = context;
    bytes_printf(out, "%" PRIx64 "-%" PRIx64 " %s", claim->range.start, claim->range.end,
                 claim->name ? claim->name : "-");
    for (const struct reported_line *line = claim->lines; line && line < claim->lines + claim->line_count;
         line++)
        bytes_printf(out, " +%u=%s:%u", line->offset, claim->files + line->file, line->line);
    for (size_t i = 0; i < claim->rules_size; i++)
        bytes_printf(out, " %02x", claim->rules[i]);
    bytes_printf(out, "\n");
}

static struct bytes spelt;

/* Empties `SPELT`. */
static inline struct symbol_sink spelling(void)
{
    spelt.count = 0;
    bytes_printf(&spelt, "%s", "");
    return (struct symbol_sink){&spelt, spell_claim};
}

#define SPELT ((const char *)spelt.items)
