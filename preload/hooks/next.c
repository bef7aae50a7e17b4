/* Finds the definitions that our hooks hide. */
#include "preload/hooks/hook.h"

#include <dlfcn.h>
#include <errno.h>

/* The linker brackets the section that DECLARE_NEXT fills. */
extern struct next __start_jitspy_next[] __attribute__((visibility("hidden")));
extern struct next __stop_jitspy_next[] __attribute__((visibility("hidden")));

void *next_resolve(struct next *next)
{
    if (!next->function) {
        int saved = errno;
        next->function = dlsym(RTLD_NEXT, next->name);
        if (!next->function)
            dlerror(); /* the host must not find our failure there */
        errno = saved;
    }
    return next->function;
}

void next_resolve_all(void)
{
    for (struct next *next = __start_jitspy_next; next < __stop_jitspy_next; next++)
        next_resolve(next);
}
