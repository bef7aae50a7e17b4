#include "runtimes/v8/code_name.h"

#include <ctype.h>

static bool take_prefix(struct text *text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->at, prefix, size) != 0)
        return false;
    *text = (struct text){text->at + size, text->size - size};
    return true;
}

static bool take_tag(struct text *text)
{
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (take_prefix(text, tags[i]))
            return true;
    return false;
}

/* An "o" marks on-stack replacement, and a quote code that is specialised to one closure. */
static enum v8_tier take_tier(struct text *text)
{
    enum v8_tier tier = take_prefix(text, "~")                              ? V8_IGNITION
                        : take_prefix(text, "^")                            ? V8_SPARKPLUG
                        : take_prefix(text, "+") || take_prefix(text, "o+") ? V8_MAGLEV
                        : take_prefix(text, "*") || take_prefix(text, "o*") ? V8_TURBOFAN
                                                                            : V8_NO_TIER;
    if (tier >= V8_MAGLEV)
        take_prefix(text, "'");
    return tier;
}

/* Takes ":12" off the end. */
static bool take_number(struct text *text, uint32_t *number)
{
    size_t start = text->size;
    while (start && isdigit((uint8_t)text->at[start - 1]))
        start--;
    if (start == text->size || !start || text->at[start - 1] != ':')
        return false;
    *number = 0;
    for (size_t i = start; i < text->size; i++)
        *number = *number * 10 + (text->at[i] - '0');
    text->size = start - 1;
    return true;
}

/* The blank before the last `length` code units, or NULL. */
static const char *blank_by_length(struct text text, int64_t length)
{
    size_t at = text.size;
    while (length > 0 && at) {
        uint8_t byte = text.at[--at];
        length -= (byte & 0xc0) == 0x80 ? 0 : byte >= 0xf0 ? 2 : 1;
    }
    return !length && at && text.at[at - 1] == ' ' ? &text.at[at - 1] : NULL;
}

/* A path or URL starts at the first word that looks like one, and any other script's name at the first blank.
 */
static const char *blank_by_looks(struct text text)
{
    const char *end = text.at + text.size, *first = memchr(text.at, ' ', text.size), *blank = first;
    for (const char *at = first; at && at < end; at++) {
        if (*at == '/' || *at == ':')
            return blank;
        blank = *at == ' ' ? at : blank;
    }
    return first;
}

struct text v8_script_path(struct text script)
{
    struct text path = script;
    return take_prefix(&path, "file:///") ? (struct text){path.at - 1, path.size + 1} : script;
}

bool v8_name_parse(struct text text, int64_t script_length, struct v8_name *name)
{
    if (!take_tag(&text))
        return false;
    *name = (struct v8_name){.tier = take_tier(&text)};
    /* The line, and from V8 11 on the column. But a script's name may end with a number too. */
    const char *blank = NULL;
    for (int numbers = 0; numbers < 2 && !blank && take_number(&text, &name->line); numbers++)
        blank = blank_by_length(text, script_length);
    if (!blank && text.size)
        blank = blank_by_looks(text);
    name->function = blank ? (struct text){text.at, blank - text.at} : text;
    if (blank)
        name->file = v8_script_path((struct text){blank + 1, text.at + text.size - blank - 1});
    return true;
}
