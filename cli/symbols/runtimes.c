/* Goes through the runtimes that the linker has listed. */
#include "cli/symbols/runtimes.h"

#include "cli/files.h"
#include "cli/terminal.h"

#include <fnmatch.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names */
extern const struct runtime_naming *const __start_jitspy_namings[] __attribute__((weak)),
    *const __stop_jitspy_namings[] __attribute__((weak));

#define each_runtime(entry)                                                                                  \
    for (const struct runtime_naming *const *(entry) = __start_jitspy_namings;                               \
         (entry) < __stop_jitspy_namings; (entry)++)

bool matches_any(const char *patterns, const char *text)
{
    for (const char *at = patterns; at && *at; at += strspn(at, " ")) {
        char pattern[NAME_LIMIT];
        size_t size = strcspn(at, " ");
        if (*at == *text || strchr("*?[\\", *at)) {
            snprintf(pattern, sizeof pattern, "%.*s", (int)size, at);
            if (fnmatch(pattern, text, 0) == 0)
                return true;
        }
        at += size;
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

const struct runtime_naming *runtimes_split_name(const struct runtime_set *present, const char *name,
                                                 struct name_fields *fields)
{
    vec_each (runtime, present) {
        *fields = (struct name_fields){.execution = EXECUTION_COMPILED};
        if ((*runtime)->split_name && (*runtime)->split_name(name, fields)) {
            must(vec_push(&fields->name, '\0'));
            return *runtime;
        }
        vec_free(&fields->name);
    }
    return NULL;
}
