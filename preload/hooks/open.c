/* The hooks on opening files. A host that is about to write its own perf map or jitdump gets the name
 * before it opens it, so that no write of ours can land in its file. One that writes them only
 * because we asked gets no file: its part in runtimes/ takes the records. */
#include "os/next.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "runtimes/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

/* The prefix of the name, if the host is about to write one of the files that runtimes keep for perf. */
static const char *perf_file_prefix(const char *path, bool writes)
{
    static const char *const kinds[][2] = {{"perf-", ".map"}, {"jit-", ".dump"}, {"perfinfo-", ".map"}};
    if (!writes || safe_read_probe((uintptr_t)path) == -EFAULT)
        return NULL;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (is_named(name, kinds[i][0], kinds[i][1]))
            return kinds[i][0];
    return NULL;
}

static void yield(int folder, const char *path, bool writes)
{
    if (!perf_file_prefix(path, writes))
        return;
    /* It is a sign of a JIT, too. */
    if (!engine_owns_thread() && life_code_is_told())
        post_and_wait(&(struct event){.kind = EVENT_YIELD,
                                      .prot = (int)sys(SYS_geteuid),
                                      .flags = folder,
                                      .size = strlen(path) + 1},
                      path, POST_TIMEOUT);
}

static bool writes(int flags)
{
    return (flags & (O_WRONLY | O_RDWR | O_TRUNC | O_CREAT)) != 0;
}

/* Whether a runtime's part answers in place of open, with `result` and errno. */
static bool is_taken_over(const char *path, int flags, int *result)
{
    const char *prefix = perf_file_prefix(path, flags & O_CREAT);
    *result = prefix ? names_open_instead(prefix) : OPEN_AS_ASKED;
    if (*result == OPEN_AS_ASKED)
        return false;
    if (*result < 0) {
        errno = -*result;
        *result = -1;
    }
    return true;
}

static bool has_stream_instead(const char *path, const char *mode, FILE **stream)
{
    const char *prefix = perf_file_prefix(path, *mode == 'w');
    return prefix && names_stream_instead(prefix, stream);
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
        int result;                                                                                          \
        if (is_taken_over(path, flags, &result))                                                             \
            return result;                                                                                   \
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
        FILE *stream;                                                                                        \
        if (has_stream_instead(path, mode, &stream))                                                         \
            return stream;                                                                                   \
        yield(AT_FDCWD, path, *mode != 'r' || strchr(mode, '+'));                                            \
        return NEXT(fopen)(path, mode);                                                                      \
    }

OPEN_HOOKS(open, openat, creat, fopen)
#ifdef __GLIBC__
OPEN_HOOKS(open64, openat64, creat64, fopen64)
#endif

static int temporary_instead(const char *pattern)
{
    const char *slash = strrchr(pattern, '/');
    return slash && strncmp(slash, "/jit-", 5) == 0 ? names_open_instead(TEMPORARY_JITDUMP) : OPEN_AS_ASKED;
}

#define TEMPORARY_HOOKS(mkostemp, mkostemps)                                                                 \
    DECLARE_NEXT(mkostemp);                                                                                  \
    DECLARE_NEXT(mkostemps);                                                                                 \
    HOOK int(mkostemp)(char *pattern, int flags)                                                             \
    {                                                                                                        \
        int result = temporary_instead(pattern);                                                             \
        return result >= 0 ? result : NEXT(mkostemp)(pattern, flags);                                        \
    }                                                                                                        \
    HOOK int(mkostemps)(char *pattern, int suffix_size, int flags)                                           \
    {                                                                                                        \
        int result = temporary_instead(pattern);                                                             \
        return result >= 0 ? result : NEXT(mkostemps)(pattern, suffix_size, flags);                          \
    }

TEMPORARY_HOOKS(mkostemp, mkostemps)
#ifdef __GLIBC__
TEMPORARY_HOOKS(mkostemp64, mkostemps64)
#endif

/* Apart, so that the hook needs no frame and ends in a jump. */
__attribute__((noinline)) static size_t write_one_instead(int descriptor, const void *bytes, size_t size)
{
    return names_write_instead(descriptor, &(struct iovec){(void *)bytes, size}, 1);
}

DECLARE_NEXT(write);

HOOK ssize_t write(int descriptor, const void *bytes, size_t size)
{
    size_t taken = names_takes_writes ? write_one_instead(descriptor, bytes, size) : 0;
    return taken ? (ssize_t)taken : NEXT(write)(descriptor, bytes, size);
}

DECLARE_NEXT(writev);

HOOK ssize_t writev(int descriptor, const struct iovec *pieces, int count)
{
    size_t taken = names_write_instead(descriptor, pieces, count);
    return taken ? (ssize_t)taken : NEXT(writev)(descriptor, pieces, count);
}
