/* Reads a function's name from the line that defines it: "function Orders.parse(", or "parse = function(". */
#include "runtimes/lua/chunk.h"

#include <string.h>

static const char KEYWORD[] = "function";

static bool is_letter(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') || c == '_' || c & 0x80;
}

static bool is_in_name(char c)
{
    return is_letter(c) || c == '.' || c == ':';
}

static const char *after_string(const char *quote)
{
    const char *at = quote + 1;
    for (; *at && *at != *quote; at++)
        at += at[0] == '\\' && at[1];
    return at + !!*at;
}

/* The one keyword outside strings and comments, or NULL. */
static const char *only_keyword(const char *line)
{
    const char *found = NULL;
    for (const char *at = line; *at;) {
        const char *word = at;
        while (is_letter(*at))
            at++;
        if (at - word == sizeof KEYWORD - 1 && !memcmp(word, KEYWORD, at - word)) {
            if (found)
                return NULL;
            found = word;
        }
        if (at > word)
            continue;
        if (!strncmp(at, "--", 2) && at[2] != '[')
            break;
        at = *at == '"' || *at == '\'' ? after_string(at) : at + 1;
    }
    return found;
}

static const char *before_blanks(const char *line, const char *end)
{
    while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return end;
}

static const char *start_of_name(const char *line, const char *end)
{
    while (end > line && is_in_name(end[-1]))
        end--;
    return end;
}

static bool copy_name(const char *start, const char *end, char *name)
{
    if (start == end || end - start >= WALK_TEXT_SIZE)
        return false;
    memcpy(name, start, end - start);
    name[end - start] = '\0';
    return true;
}

/* In "a, b = function() end" the name before the sign is not the function's; in "{x, b = function() end}" it
 * is. A brace or an earlier sign tells them apart. */
static bool is_one_of_several(const char *line, const char *name)
{
    const char *end = before_blanks(line, name);
    return end > line && end[-1] == ',' && !memchr(line, '{', end - line) && !memchr(line, '=', end - line);
}

static bool assigned_name(const char *line, const char *keyword, char *name)
{
    const char *end = before_blanks(line, keyword);
    if (end == line || end[-1] != '=')
        return false;
    end = before_blanks(line, end - 1);
    bool is_key = end - line > 2 && end[-1] == ']' && (end[-2] == '"' || end[-2] == '\'');
    if (is_key)
        end -= 2;
    const char *start = start_of_name(line, end);
    if (is_key ? start - line < 2 || start[-1] != end[0] || start[-2] != '[' : is_one_of_several(line, start))
        return false;
    return copy_name(start + (*start == '.'), end, name);
}

bool lua_defined_name(const char *line, char *name)
{
    const char *keyword = only_keyword(line);
    if (!keyword)
        return false;
    const char *start = keyword + sizeof KEYWORD - 1;
    start += strspn(start, " \t");
    const char *end = start;
    while (is_in_name(*end))
        end++;
    return copy_name(start, end, name) || assigned_name(line, keyword, name);
}
