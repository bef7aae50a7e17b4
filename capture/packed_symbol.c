/* The structure, whose pointers only say what is there, then its lines, files, unwind info, code and name. */
#include "capture/packed_symbol.h"

#include "cursor.h"

enum { LONGEST_NAME = 4096 };

static size_t name_size(const struct reported_symbol *symbol)
{
    return symbol->name ? strnlen(symbol->name, LONGEST_NAME) : 0;
}

size_t symbol_fit(struct reported_symbol *symbol, size_t room)
{
    size_t size = sizeof *symbol + name_size(symbol), lines_size = symbol->line_count * sizeof *symbol->lines;
    if (size + symbol->rules_size > room)
        symbol->rules_size = 0;
    size += symbol->rules_size;
    if (size + lines_size + symbol->files_size > room)
        symbol->line_count = symbol->files_size = lines_size = 0;
    size += lines_size + symbol->files_size;
    /* The engine can read the code itself. */
    if (range_size(symbol->range) > room - size)
        symbol->code = NULL;
    return size + (symbol->code ? range_size(symbol->range) : 0);
}

static void *put(void *out, const void *bytes, size_t size)
{
    return bytes ? mempcpy(out, bytes, size) : out;
}

void symbol_pack(const struct reported_symbol *symbol, void *out)
{
    out = put(out, symbol, sizeof *symbol);
    out = put(out, symbol->lines, symbol->line_count * sizeof *symbol->lines);
    out = put(out, symbol->files, symbol->files_size);
    out = put(out, symbol->rules, symbol->rules_size);
    out = put(out, symbol->code, range_size(symbol->range));
    put(out, symbol->name, name_size(symbol));
}

bool symbol_unpack(const void *packed, size_t size, struct reported_symbol *symbol)
{
    struct cursor rest = {.at = packed, .left = size};
    cursor_copy(&rest, symbol, sizeof *symbol);
    symbol->lines = (const void *)cursor_take(&rest, MIN(symbol->line_count, size) * sizeof *symbol->lines);
    symbol->files = (const char *)cursor_take(&rest, symbol->files_size);
    symbol->rules = cursor_take(&rest, symbol->rules_size);
    symbol->code = symbol->code ? cursor_take(&rest, range_size(symbol->range)) : NULL;
    symbol->name = symbol->name ? (const char *)rest.at : NULL;
    return !rest.failed && is_function_range(symbol->range);
}
