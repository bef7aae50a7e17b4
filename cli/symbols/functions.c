/* Interns functions, and finds them by what a user typed. */
#include "cli/symbols/functions.h"

#include "cli/terminal.h"

#include <ctype.h>

enum closeness { MATCH_NONE, MATCH_PART, MATCH_WORD, MATCH_WHOLE };

uint32_t functions_add(struct functions *functions, struct function function)
{
    char *name = clean_text(function.name), *origin = clean_text(function.origin);
    if (!*name) {
        free(name);
        name = format_text("[unnamed]");
        function.named = false;
    }
    char *key = format_text("%s\n%s", name, origin);
    uint32_t id = intern_text(&functions->keys, key);
    free(key);
    if (id == functions->list.count) {
        must(vec_push(&functions->list, (struct function){name, origin, function.kind, function.named}));
    } else {
        free(name);
        free(origin);
    }
    return id;
}

void functions_free(struct functions *functions)
{
    vec_each (function, &functions->list) {
        free((char *)function->name);
        free((char *)function->origin);
    }
    vec_free(&functions->list);
    intern_free(&functions->keys);
}

const char *function_kind_name(enum function_kind kind)
{
    static const char *const names[] = {"unknown", "native", "generated"};
    return names[kind];
}

static bool is_word_part(char letter)
{
    return isalnum((uint8_t)letter) || letter == '_' || (uint8_t)letter >= 0x80;
}

static enum closeness closeness(const char *name, const char *text)
{
    if (strcmp(name, text) == 0)
        return MATCH_WHOLE;
    enum closeness best = MATCH_NONE;
    for (const char *at = name; *at && (at = strstr(at, text)); at++) {
        bool is_word = (at == name || !is_word_part(at[-1])) && !is_word_part(at[strlen(text)]);
        best = MAX(best, is_word ? MATCH_WORD : MATCH_PART);
    }
    return best;
}

bool *functions_match(const struct functions *functions, const char *text)
{
    enum closeness best = MATCH_NONE;
    vec_each (function, &functions->list)
        best = MAX(best, closeness(function->name, text));
    if (best == MATCH_NONE)
        return NULL;
    bool *matches = zeroed(functions->list.count, sizeof *matches);
    for (size_t i = 0; i < functions->list.count; i++)
        matches[i] = closeness(functions->list.items[i].name, text) == best;
    return matches;
}
