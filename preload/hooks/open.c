/* The hooks on opening files. A host that is about to write its own perf map or jitdump gets the name
 * before it opens it, so that no write of ours can land in its file. */
#include "os/next.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Whether `name` is `prefix`, our pid and `suffix`. */
static bool is_named(const char *name, const char *prefix, const char *suffix)
{
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0)
        return false;
    uint64_t number = 0;
    for (name += length; *name >= '0' && *name <= '9'; name++)
        number = number * 10 + (*name - '0');
    return !strcmp(name, suffix) && number == (uint64_t)sys(SYS_getpid);
}

static void yield(int folder, const char *path, bool writes)
{
    if (!writes || safe_read_probe((uintptr_t)path) == -EFAULT)
        return;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!is_named(name, "perf-", ".map") && !is_named(name, "jit-", ".dump"))
        return;
    /* It is a sign of a JIT, too. */
    if (!engine_owns_thread() && life_wake())
        post_and_wait(&(struct event){.kind = EVENT_YIELD, .flags = folder, .size = strlen(path) + 1}, path,
                      POST_PATIENCE);
}

static bool writes(int flags)
{
    return (flags & (O_WRONLY | O_RDWR | O_TRUNC | O_CREAT)) != 0;
}

#define MODE_AFTER(flags)                                                                                    \
    ({                                                                                                       \
        va_list args;                                                                                        \
        va_start(args, flags);                                                                               \
        mode_t given = ((flags)&O_CREAT) || ((flags)&O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;     \
        va_end(args);                                                                                        \
        given;                                                                                               \
    })

/* Each name goes to its own successor, as other interposers expect. */
#define OPEN_HOOKS(open, openat, creat, fopen)                                                               \
    DECLARE_NEXT(open);                                                                                      \
    DECLARE_NEXT(openat);                                                                                    \
    DECLARE_NEXT(creat);                                                                                     \
    DECLARE_NEXT(fopen);                                                                                     \
    HOOK int(open)(const char *path, int flags, ...)                                                         \
    {                                                                                                        \
        yield(AT_FDCWD, path, writes(flags));                                                                \
        return NEXT(open)(path, flags, MODE_AFTER(flags));                                                   \
    }                                                                                                        \
    HOOK int(openat)(int folder, const char *path, int flags, ...)                                           \
    {                                                                                                        \
        yield(folder, path, writes(flags));                                                                  \
        return NEXT(openat)(folder, path, flags, MODE_AFTER(flags));                                         \
    }                                                                                                        \
    HOOK int(creat)(const char *path, mode_t mode)                                                           \
    {                                                                                                        \
        yield(AT_FDCWD, path, true);                                                                         \
        return NEXT(creat)(path, mode);                                                                      \
    }                                                                                                        \
    HOOK FILE *(fopen)(const char *path, const char *mode)                                                   \
    {                                                                                                        \
        engine_safe_moment(); /* fopen itself allocates */                                                   \
        yield(AT_FDCWD, path, *mode != 'r' || strchr(mode, '+'));                                            \
        return NEXT(fopen)(path, mode);                                                                      \
    }

OPEN_HOOKS(open, openat, creat, fopen)
#ifdef __GLIBC__
OPEN_HOOKS(open64, openat64, creat64, fopen64)
#endif
