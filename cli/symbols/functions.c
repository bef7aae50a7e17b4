/* Interns functions, and finds them by what a user typed. */
#include "cli/symbols/functions.h"

#include "cli/files.h"
#include "cli/terminal.h"

#include <ctype.h>

enum closeness { MATCH_NONE, MATCH_PART, MATCH_WORD, MATCH_WHOLE };

static const char *const origins[FUNCTION_KINDS] = {"[unknown]", "[native]", "[interpreted]", "[jit]"};

static void free_texts(const struct profile_function *function)
{
    free((char *)function->name);
    free((char *)function->origin);
    free((char *)function->file);
    free((char *)function->language);
}

static struct profile_function clean_copy(struct profile_function function)
{
    function.name = clean_text(function.name);
    if (!*function.name) {
        free((char *)function.name);
        function.name = format_text("[unnamed]");
        function.certainty = CERTAINTY_FINGERPRINT;
    }
    function.origin = clean_text(function.origin ? function.origin : origins[function.kind]);
    function.file = clean_text(function.file ? function.file : "");
    function.language = clean_text(function.language ? function.language : "");
    return function;
}

uint32_t functions_add(struct function_table *functions, struct profile_function function)
{
    function = clean_copy(function);
    functions->has_source |= *function.language != '\0';
    char *key = format_text("%s\n%s\n%s\n%u", function.name, *function.language ? "" : function.origin,
                            function.file, function.first_line);
    uint32_t id = intern_text(&functions->keys, key);
    free(key);
    if (id == functions->list.count) {
        must(vec_push(&functions->list, function));
        return id;
    }
    struct profile_function known = functions->list.items[id];
    if (function.kind > known.kind)
        functions->list.items[id] = function;
    free_texts(function.kind > known.kind ? &known : &function);
    return id;
}

uint32_t functions_add_frame(struct function_table *functions, struct profile_frame frame, const char *tier)
{
    char *clean = clean_text(tier ? tier : "");
    frame.tier = intern_text(&functions->tiers, clean);
    free(clean);
    if (functions->list.items[frame.function].role == ROLE_PLUMBING)
        frame.role = ROLE_PLUMBING;
    uint32_t id = intern_add(&functions->frame_keys, &frame, sizeof frame);
    if (id == functions->frames.count)
        must(vec_push(&functions->frames, frame));
    return id;
}

void functions_free(struct function_table *functions)
{
    vec_each (function, &functions->list)
        free_texts(function);
    vec_free(&functions->list);
    vec_free(&functions->frames);
    intern_free(&functions->keys);
    intern_free(&functions->frame_keys);
    intern_free(&functions->tiers);
}

const char *functions_tier(const struct function_table *functions, const struct profile_frame *frame)
{
    return intern_key(&functions->tiers, frame->tier, NULL);
}

char *function_place(const struct profile_function *function, uint32_t line)
{
    const char *file = *function->file ? path_leaf(function->file) : function->origin;
    return line ? format_text("%s:%u", file, line) : format_text("%s", file);
}

const char *function_kind_name(enum function_kind kind)
{
    static const char *const names[] = {"unknown", "native", "interpreted", "generated"};
    return names[kind];
}

const char *execution_name(enum execution execution)
{
    static const char *const names[] = {"native", "interpreted", "compiled", "inlined"};
    return names[execution];
}

const char *certainty_name(enum certainty certainty)
{
    static const char *const names[] = {"stated", "hinted", "inferred", "fingerprint"};
    return names[certainty];
}

static bool is_word_part(char letter)
{
    return isalnum((uint8_t)letter) || letter == '_' || (uint8_t)letter >= 0x80;
}

static bool is_at(const struct profile_function *function, const char *text)
{
    if (!*function->file || !function->first_line)
        return false;
    char *place = function_place(function, function->first_line);
    bool found = strcmp(place, text) == 0;
    free(place);
    return found;
}

static enum closeness closeness(const struct profile_function *function, const char *text)
{
    const char *name = function->name;
    if (strcmp(name, text) == 0 || is_at(function, text))
        return MATCH_WHOLE;
    enum closeness best = MATCH_NONE;
    for (const char *at = name; *at && (at = strstr(at, text)); at++) {
        bool is_word = (at == name || !is_word_part(at[-1])) && !is_word_part(at[strlen(text)]);
        best = MAX(best, is_word ? MATCH_WORD : MATCH_PART);
    }
    return best;
}

bool *functions_match(const struct function_table *functions, const char *text)
{
    enum closeness best = MATCH_NONE;
    vec_each (function, &functions->list)
        best = MAX(best, closeness(function, text));
    if (best == MATCH_NONE)
        return NULL;
    bool *matches = zeroed(functions->list.count, sizeof *matches);
    for (size_t i = 0; i < functions->list.count; i++)
        matches[i] = closeness(&functions->list.items[i], text) == best;
    return matches;
}
