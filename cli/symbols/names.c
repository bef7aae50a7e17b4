/* Gives a name the fields and the role that the runtimes find in it. */
#include "cli/symbols/names.h"

#include "cli/symbols/demangle.h"
#include "cli/terminal.h"
#include "hash.h"
#include "learned.h"

#include <inttypes.h>

void names_open(struct name_reader *names, struct function_table *functions,
                const struct recording *recording, const struct intern *note_words)
{
    *names = (struct name_reader){.functions = functions};
    vec_each (entry, &recording->timeline)
        if (entry->event->kind == EVENT_MAPPING)
            runtimes_notice_file(&names->runtimes, event_body(entry->event).text);
    for (uint32_t id = 0; id < intern_count(note_words); id++)
        runtimes_notice_word(&names->runtimes, intern_key(note_words, id, NULL));
    vec_each (function, &recording->functions) {
        uint64_t key = hash_bytes(function->name, strlen(function->name));
        void *only = hashmap_find(&names->decoded, key) ? NULL : function;
        must(hashmap_put(&names->decoded, (struct hashmap_entry){key, {only}}));
    }
}

void names_close(struct name_reader *names)
{
    vec_free(&names->runtimes);
    hashmap_free(&names->decoded);
}

/* A dump's name may lack the file and line that a decoder gave the same function in other samples. */
static void complete_place(const struct name_reader *names, struct profile_function *function)
{
    const struct source_function *decoded =
        hashmap_pointer(&names->decoded, hash_bytes(function->name, strlen(function->name)));
    if (function->first_line || !decoded ||
        (function->file && strcmp(path_leaf(function->file), path_leaf(decoded->file)) != 0))
        return;
    function->file = decoded->file;
    function->first_line = decoded->first_line;
}

/* A runtime's function with no symbol says less than the function that called it. */
static struct profile_function native_function(const char *name, const char *origin, enum certainty certainty)
{
    struct profile_function function = {.name = name,
                                        .origin = origin,
                                        .kind = FUNCTION_NATIVE,
                                        .certainty = certainty,
                                        .owner = owner_of_native(origin, name)};
    if (function_is_named(&function) ? runtime_of_plumbing(name) != NULL : function.owner == OWNER_RUNTIME)
        function.role = ROLE_PLUMBING;
    return function;
}

uint32_t names_add_native(struct name_reader *names, char *name, const char *origin, enum certainty certainty)
{
    uint32_t id = functions_add(names->functions, native_function(name, origin, certainty));
    free(name);
    return id;
}

uint32_t names_add_symbol(struct name_reader *names, struct native_object *object,
                          const struct routine *routine)
{
    const char *origin = path_leaf(object->path);
    if (!*routine->name)
        return names_add_native(names, format_text("%s+0x%" PRIx64, origin, routine->code.address), origin,
                                CERTAINTY_FINGERPRINT);
    char *name = symbol_readable(routine->name);
    char *signature = overloads_find(&object->overloads, &object->routines, routine)
                          ? symbol_signature(routine->name)
                          : NULL;
    struct profile_function function = native_function(name, origin, CERTAINTY_STATED);
    function.name = signature ?: name;
    uint32_t id = functions_add(names->functions, function);
    free(signature);
    free(name);
    return id;
}

void names_add_generated(struct name_reader *names, struct routine *routine, const char *name,
                         enum certainty certainty)
{
    struct profile_function function = {.name = name, .kind = FUNCTION_GENERATED, .certainty = certainty};
    struct name_fields fields = {0};
    uint64_t fingerprint;
    bool is_named = !name_to_fingerprint(text_of(name), &fingerprint);
    const struct runtime_naming *runtime =
        is_named && !name_is_inferred(name) ? runtimes_split_name(&names->runtimes, name, &fields) : NULL;
    if (!is_named)
        function.certainty = CERTAINTY_FINGERPRINT;
    else if (name_is_inferred(name))
        function.certainty = CERTAINTY_INFERRED;
    else if (!runtime && runtime_of_plumbing(name))
        function.role = ROLE_PLUMBING;
    struct jitdump_debug lines = routine->entry ? routine->entry->lines : routine->lines;
    struct jitdump_line first;
    function.file = fields.file.size ? fields.file.at : jitdump_next_line(&lines, &first) ? first.file : NULL;
    routine->execution = runtime ? fields.execution : EXECUTION_COMPILED;
    routine->tier = runtime ? fields.tier : NULL;
    if (runtime) {
        function.name = (const char *)fields.name.items;
        function.language = runtime->language;
        function.first_line = fields.first_line;
        function.kind = fields.execution == EXECUTION_INTERPRETED ? FUNCTION_INTERPRETED : FUNCTION_GENERATED;
        complete_place(names, &function);
    }
    routine->function = functions_add(names->functions, function);
    vec_free(&fields.name);
}
