/* Goes through the runtimes that the linker has listed. */
#include "cli/symbols/runtimes.h"

#include "cli/files.h"
#include "cli/terminal.h"
#include "hint_policy.h"

#include <fnmatch.h>

#define SYSTEM_FILES "libc.so* libc-*.so libpthread* ld-* libstdc++.so*"
#define SYSTEM_ENTRIES "_start _start_c main __libc_start_* start_thread thread_start clone clone3 __clone*"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names */
extern const struct runtime_naming *const __start_jitspy_namings[] __attribute__((weak)),
    *const __stop_jitspy_namings[] __attribute__((weak));

#define each_runtime(entry)                                                                                  \
    for (const struct runtime_naming *const *(entry) = __start_jitspy_namings;                               \
         (entry) < __stop_jitspy_namings; (entry)++)

/* Whether `text` has the pattern's first run of plain letters. Each symbol meets each pattern, and fnmatch is
 * slow. */
static bool may_match(const char *pattern, const char *text)
{
    if (!strchr("*?[\\", *pattern))
        return *pattern == *text;
    return *pattern != '*' || memmem(text, strlen(text), pattern + 1, strcspn(pattern + 1, "*?[\\ "));
}

bool matches_any(const char *patterns, const char *text)
{
    for (const char *at = patterns, *end; at && *at; at = end + (*end == ' ')) {
        end = strchrnul(at, ' ');
        if (end == at || end - at >= NAME_LIMIT || !may_match(at, text))
            continue;
        char pattern[NAME_LIMIT];
        *(char *)mempcpy(pattern, at, end - at) = '\0';
        if (fnmatch(pattern, text, 0) == 0)
            return true;
    }
    return false;
}

const struct runtime_naming *runtime_of_file(const char *file)
{
    each_runtime(entry) if (matches_any((*entry)->files, file)) return *entry;
    return NULL;
}

const struct runtime_naming *runtime_of_plumbing(const char *name)
{
    each_runtime(entry) if (matches_any((*entry)->plumbing, name)) return *entry;
    return NULL;
}

enum code_owner owner_of_native(const char *file, const char *name)
{
    if (runtime_of_file(file))
        return OWNER_RUNTIME;
    return matches_any(SYSTEM_FILES, file) || matches_any(SYSTEM_ENTRIES, name) ? OWNER_SYSTEM
                                                                                : OWNER_PROGRAM;
}

static void notice(struct runtime_set *present, const struct runtime_naming *runtime)
{
    vec_each (known, present)
        if (*known == runtime)
            return;
    must(vec_push(present, runtime));
}

void runtimes_notice_file(struct runtime_set *present, const char *path)
{
    each_runtime(entry) if (matches_any((*entry)->files, path_leaf(path))) notice(present, *entry);
}

void runtimes_notice_word(struct runtime_set *present, const char *word)
{
    each_runtime(entry) if (strcmp((*entry)->word, word) == 0) notice(present, *entry);
}

/* The mark of a hint that is uncertain goes from the end of the spelling to the end of the name. */
const struct runtime_naming *runtimes_split_name(const struct runtime_set *present, const char *name,
                                                 struct name_fields *fields)
{
    size_t size = strlen(name);
    size -= size && strcmp(name + size - 1, HINT_UNCERTAIN) == 0;
    char *spelling = must_have(strndup(name, size));
    const struct runtime_naming *found = NULL;
    for (size_t i = 0; !found && i < present->count; i++) {
        *fields = (struct name_fields){.execution = EXECUTION_COMPILED};
        if (present->items[i]->split_name && present->items[i]->split_name(spelling, fields))
            found = present->items[i];
        else
            vec_free(&fields->name);
    }
    if (found) {
        must(bytes_printf(&fields->name, "%s%c", name + size, '\0'));
        size_t file = fields->name.count;
        must(bytes_printf(&fields->name, "%.*s", (int)fields->file.size,
                          fields->file.size ? fields->file.at : ""));
        fields->file.at = (const char *)fields->name.items + file;
    } else {
        *fields = (struct name_fields){0};
    }
    free(spelling);
    return found;
}
