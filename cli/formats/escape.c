/* The escapes of JSON, XML, Markdown and folded stacks. */
#include "cli/formats/escape.h"

#include <stdbool.h>
#include <string.h>

void put_json_string(FILE *out, const char *text)
{
    putc('"', out);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            putc('\\', out);
        putc(*text, out);
    }
    putc('"', out);
}

void put_xml(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text)) {
            fprintf(out, "&#%d;", *text);
        } else if (strncmp(text, "\xef\xbf\xbe", 3) == 0 || strncmp(text, "\xef\xbf\xbf", 3) == 0) {
            putc('?', out); /* XML has no U+FFFE or U+FFFF */
            text += 2;
        } else {
            putc(*text, out);
        }
    }
}

/* Only in a code span does GitHub make nothing of addresses, @names and :emoji:. */
static void put_code_span(FILE *out, const char *text, bool in_table)
{
    size_t longest = 0;
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        if (strspn(at, "`") > longest)
            longest = strspn(at, "`");
    for (size_t i = 0; i <= longest; i++)
        putc('`', out);
    fputs(longest ? " " : "", out);
    for (const char *at = text; *at; at++) {
        /* Renderers disagree on a backslash before an escaped bar, so the two are kept apart. */
        if (in_table && *at == '|')
            fputs(at > text && at[-1] == '\\' ? " \\" : "\\", out);
        putc(*at, out);
    }
    fputs(longest ? " " : "", out);
    for (size_t i = 0; i <= longest; i++)
        putc('`', out);
}

void put_markdown(FILE *out, const char *text)
{
    put_code_span(out, text, true);
}

void put_markdown_in_prose(FILE *out, const char *text)
{
    put_code_span(out, text, false);
}

void put_folded(FILE *out, const char *text)
{
    const char *space = strrchr(text, ' ');
    if (space && space[1 + strspn(space + 1, "0123456789.")])
        space = NULL;
    for (; *text; text++)
        putc(text == space ? '_' : *text == ';' ? ':' : *text, out);
}
