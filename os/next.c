/* Finds the definitions that our hooks hide. */
#include "os/next.h"
#include "os/objects.h"

/* The linker brackets the section that DECLARE_NEXT fills. */
extern struct next __start_jitspy_next[] __attribute__((visibility("hidden")));
extern struct next __stop_jitspy_next[] __attribute__((visibility("hidden")));

struct next_search {
    struct next *first, *end;
    bool behind_us;
};

static bool search_object(const struct object *object, void *context)
{
    struct next_search *search = context;
    bool missing = !search->behind_us;
    for (struct next *next = search->first; search->behind_us && next < search->end; next++) {
        if (!next->function)
            next->function = object_function(object, next->name);
        missing |= !next->function;
    }
    search->behind_us |= object_is_ours(object);
    return missing;
}

void *next_resolve(struct next *next)
{
    if (!next->function)
        objects_each(search_object, &(struct next_search){next, next + 1, false});
    return next->function;
}

void next_resolve_all(void)
{
    objects_each(search_object, &(struct next_search){__start_jitspy_next, __stop_jitspy_next, false});
}
