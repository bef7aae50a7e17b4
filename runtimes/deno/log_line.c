#include "runtimes/deno/log_line.h"

#include "runtimes/code_unit.h"

#include <ctype.h>

static void skip(struct text *rest, size_t size)
{
    size = MIN(size, rest->size);
    *rest = (struct text){rest->at + size, rest->size - size};
}

struct text log_next_field(struct text *rest)
{
    const char *comma = rest->size ? memchr(rest->at, ',', rest->size) : NULL;
    struct text field = {rest->at, comma ? (size_t)(comma - rest->at) : rest->size};
    skip(rest, field.size + 1);
    return field;
}

uint64_t log_take_number(struct text *rest)
{
    uint64_t number = 0;
    size_t size = 0;
    if (rest->size > 2 && memcmp(rest->at, "0x", 2) == 0) {
        for (size = 2; size < rest->size && isxdigit((uint8_t)rest->at[size]);)
            size++;
        if (!text_to_hex((struct text){rest->at, size}, &number))
            number = 0;
    } else {
        for (; size < rest->size && isdigit((uint8_t)rest->at[size]); size++)
            number = 10 * number + (rest->at[size] - '0');
    }
    skip(rest, size);
    return number;
}

uint64_t log_next_number(struct text *rest)
{
    struct text field = log_next_field(rest);
    return log_take_number(&field);
}

uint32_t log_take_character(struct text *rest)
{
    const char *at = rest->at;
    if (*at != '\\' || rest->size < 2) {
        skip(rest, 1);
        return (uint8_t)*at;
    }
    size_t digits = at[1] == 'x' ? 2 : at[1] == 'u' ? 4 : 0;
    uint64_t unit = at[1] == 'n' ? '\n' : (uint8_t)at[1];
    if (digits && (rest->size < 2 + digits || !text_to_hex((struct text){at + 2, digits}, &unit)))
        unit = '?';
    skip(rest, 2 + digits);
    return unit;
}

/* A function's name is UTF-8, escaped byte by byte. */
static char *put_field(char *out, const char *end, struct text field)
{
    while (field.size && end - out > 3) {
        uint32_t unit = log_take_character(&field);
        if (unit > UINT8_MAX || !unit)
            out = put_code_unit(out, unit);
        else
            *out++ = (char)unit;
    }
    return out;
}

static bool ends_with_place(struct text name)
{
    size_t size = name.size;
    while (size && isdigit((uint8_t)name.at[size - 1]))
        size--;
    return size && size < name.size && name.at[size - 1] == ':';
}

/* The fields: tag, kind, time, address, size, name; and for a function its address and its tier's mark. */
bool log_parse_code(struct text fields, struct logged_code *code)
{
    struct text tag = log_next_field(&fields);
    log_next_field(&fields);
    log_next_field(&fields);
    code->range.start = log_next_number(&fields);
    code->range.end = code->range.start + log_next_number(&fields);
    struct text name = log_next_field(&fields);
    code->function = log_next_number(&fields);
    struct text mark = log_next_field(&fields);
    /* Bytecode that may not be optimized has no mark. Nor has WebAssembly's first tier, but that has no
     * place. */
    bool is_bytecode = text_spells(mark, "~") || (code->function && !mark.size && ends_with_place(name));
    bool is_builtin = text_spells(tag, "Builtin") || text_spells(tag, "BytecodeHandler");
    code->kind = is_builtin ? LOGGED_BUILTIN : is_bytecode ? LOGGED_BYTECODE : LOGGED_MACHINE_CODE;
    char *out = code->name, *end = out + sizeof code->name;
    out = put_field(out, end, tag);
    out = put_field(out, end, text_of(":"));
    out = put_field(out, end, mark);
    *put_field(out, end, name) = '\0';
    return code->range.start && code->range.start < code->range.end;
}
