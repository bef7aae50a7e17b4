/* Before 3.11 a code object has only its own name, so the rest comes from the source. */
#include "runtimes/python/recorder/scopes.h"

#include "runtimes/python/walker.h"
#include "runtimes/walk_namer.h"

#include <stdio.h>

/* Follows strings and brackets, inside which a line starts no statement. */
static void scan_line(struct python_scopes *scopes, const char *at)
{
    scopes->is_continued = false;
    for (; *at && (scopes->quote || *at != '#'); at++) {
        bool is_triple = at[1] == *at && at[2] == *at;
        if (*at == '\\' && at[1]) {
            scopes->is_continued = *++at == '\n' || *at == '\r';
        } else if (scopes->quote ? *at == scopes->quote && (is_triple || !scopes->is_triple)
                                 : *at == '"' || *at == '\'') {
            if (!scopes->quote)
                scopes->is_triple = is_triple;
            scopes->quote = scopes->quote ? '\0' : *at;
            at += scopes->is_triple ? 2 : 0;
        } else if (!scopes->quote) {
            scopes->brackets += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
        }
    }
}

static const char *after_word(const char *text, const char *word)
{
    size_t length = strlen(word), space = strncmp(text, word, length) == 0 ? strspn(text + length, " \t") : 0;
    return space ? text + length + space : NULL;
}

static bool take_statement(struct python_scopes *scopes, const char *text, size_t indent, char *name)
{
    while (scopes->depth && scopes->open[scopes->depth - 1].indent >= indent)
        scopes->prefix[scopes->open[--scopes->depth].prefix_length] = '\0';
    const char *function = after_word(after_word(text, "async") ?: text, "def");
    const char *defined = function ?: after_word(text, "class");
    if ((!defined && *text != '@') || scopes->depth == DEEPEST_PYTHON_SCOPE)
        return false;
    size_t length = strlen(scopes->prefix);
    memcpy(name, scopes->prefix, length + 1);
    if (!defined)
        return true;
    snprintf(name + length, WALK_TEXT_SIZE - length, "%.*s", (int)strcspn(defined, "(: \t\r\n"), defined);
    scopes->open[scopes->depth].indent = indent;
    scopes->open[scopes->depth++].prefix_length = length;
    walk_append_text(scopes->prefix, name + length);
    walk_append_text(scopes->prefix, function ? ".<locals>." : ".");
    return true;
}

bool python_scopes_take(struct python_scopes *scopes, const char *line, char *name)
{
    size_t indent = strspn(line, " \t");
    bool is_statement =
        !scopes->quote && scopes->brackets <= 0 && !scopes->is_continued && !strchr("#\r\n\f", line[indent]);
    scan_line(scopes, line);
    return is_statement && take_statement(scopes, line + indent, indent, name);
}

static bool name_line(const char *line, uint64_t number, char *name)
{
    static struct python_scopes scopes;
    if (number == 1)
        scopes = (struct python_scopes){0};
    return python_scopes_take(&scopes, line, name) && strchr(name, '.');
}

static void qualify(struct recorded_process *process, struct source_function *function)
{
    static char qualified[2 * WALK_TEXT_SIZE];
    if (*function->name != PYTHON_UNQUALIFIED)
        return;
    const char *own = ++function->name,
               *found = *own == '<' ? NULL : source_name_at(process, function, name_line);
    const char *last = found ? strrchr(found, '.') + 1 : NULL;
    if (!last || (*last && strcmp(last, own) != 0))
        return;
    snprintf(qualified, sizeof qualified, "%.*s%s", (int)(last - found), found, own);
    function->name = qualified;
}

RUNTIME_NAMER(python, .language = "Python", .rename = qualify);
