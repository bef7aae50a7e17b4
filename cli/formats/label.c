/* Names are clean, so they are valid UTF-8. */
#include "cli/formats/label.h"

#include "cli/terminal.h"

#include <ctype.h>
#include <string.h>

enum { LEAST_ROOM = 3 };

static const char *skip(const char *text, size_t characters)
{
    for (; *text && characters; characters--)
        for (text++; (*text & 0xc0) == 0x80;)
            text++;
    return text;
}

size_t label_telling_start(const char *name)
{
    size_t start = 0, count = 0, brackets = 0;
    for (const char *at = name; *at; at = skip(at, 1)) {
        count++;
        if (strchr("(<[", *at))
            brackets++;
        else if (strchr(")>]", *at))
            brackets -= brackets > 0;
        else if (!brackets && at[1] && (*at == '+' || (strchr(".:#/\\", *at) && !isdigit((uint8_t)at[1]))))
            start = count;
    }
    return start;
}

char *label_fit(const char *name, size_t telling_start, size_t room)
{
    size_t length = 0;
    for (const char *at = name; *at; at = skip(at, 1))
        length++;
    if (length <= room || room < LEAST_ROOM)
        return format_text("%s", length <= room ? name : "");
    if (length - telling_start < room)
        return format_text("\u2026%s", skip(name, length - (room - 1)));
    const char *start = skip(name, telling_start);
    if (length - telling_start == room)
        return format_text("%s", start);
    return format_text("%.*s\u2026", (int)(skip(start, room - 1) - start), start);
}
