/* A JIT maps code from a handful of call sites, so a short list serves. */
#include "preload/engine/makers.h"

#include "preload/hooks/rebind.h"

#include <string.h>

static const struct maker *find(const struct makers *makers, uint64_t caller)
{
    for (size_t i = 0; i < makers->count; i++)
        if (makers->known[i].caller == caller)
            return &makers->known[i];
    return NULL;
}

void makers_note(struct makers *makers, struct watcher *watcher, uint64_t caller)
{
    if (!caller || makers->count == COUNT_OF(makers->known) || find(makers, caller))
        return;
    struct maker *maker = &makers->known[makers->count++];
    /* In another run no hook may see a rebound library, so it must not change any function's name. */
    const char *name = rebind_has_touched(caller) ? "" : watcher_file_name(watcher, caller);
    const char *version = strstr(name, ".so");
    *maker = (struct maker){.caller = caller};
    memcpy(maker->library, name,
           MIN(version ? (size_t)(version - name) : strlen(name), sizeof maker->library - 1));
    for (const struct maker *other = makers->known; other < maker; other++)
        makers->several |= *other->library && *maker->library && strcmp(other->library, maker->library) != 0;
}

const char *makers_origin(const struct makers *makers, uint64_t caller)
{
    const struct maker *maker = makers->several ? find(makers, caller) : NULL;
    return maker && *maker->library ? maker->library : NULL;
}
