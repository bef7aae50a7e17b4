/* A JIT maps code from a handful of call sites, so a short list serves. */
#include "capture/generators.h"

#include <string.h>

static const struct generator *find(const struct generators *generators, uint64_t caller)
{
    for (size_t i = 0; i < generators->count; i++)
        if (generators->known[i].caller == caller)
            return &generators->known[i];
    return NULL;
}

void generators_note(struct generators *generators, struct watcher *watcher, const struct event *event)
{
    uint64_t caller = event->caller;
    if (!caller || generators->count == COUNT_OF(generators->known) || find(generators, caller))
        return;
    struct generator *generator = &generators->known[generators->count++];
    /* In another run no hook may see a rebound library, so it must not change any function's name. */
    const char *name = event->is_rebound ? "" : watcher_file_name(watcher, caller);
    const char *version = strstr(name, ".so");
    *generator = (struct generator){.caller = caller};
    memcpy(generator->library, name,
           MIN(version ? (size_t)(version - name) : strlen(name), sizeof generator->library - 1));
    for (const struct generator *other = generators->known; other < generator; other++)
        generators->several |=
            *other->library && *generator->library && strcmp(other->library, generator->library) != 0;
}

const char *generators_origin(const struct generators *generators, uint64_t caller)
{
    const struct generator *generator = generators->several ? find(generators, caller) : NULL;
    return generator && *generator->library ? generator->library : NULL;
}

bool generators_have_one_in(const struct generators *generators, struct range range)
{
    for (size_t i = 0; i < generators->count; i++)
        if (range_holds(range, generators->known[i].caller))
            return true;
    return false;
}
