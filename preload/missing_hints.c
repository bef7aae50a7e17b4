/* A process is the first unless its parent was started with the library and the same hint files. */
#include "preload/missing_hints.h"

#include "os/log.h"
#include "os/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A bit for each file in the list, of the first 64, that was not there at the start. */
static uint64_t missing;

/* Calls `visit` with the path of each file that is not one for a single process, and does not exist. */
static void each_missing(void (*visit)(const char *path, uint64_t bit))
{
    char *path = sys_map(PATH_MAX);
    uint64_t bit = 1;
    for (const char *at = settings.hints; path && *at; at += *at == ':', bit <<= 1) {
        int size = (int)strcspn(at, ":");
        bool is_relative = *at != '/' && *settings.cwd;
        snprintf(path, PATH_MAX, "%s%s%.*s", is_relative ? settings.cwd : "", is_relative ? "/" : "", size,
                 at);
        if (size && !memmem(at, size, "%p", 2) && sys(SYS_faccessat, AT_FDCWD, path, F_OK) == -ENOENT)
            visit(path, bit);
        at += size;
    }
    if (path)
        sys_unmap(path, PATH_MAX);
}

static void note(const char *path, uint64_t bit)
{
    (void)path;
    missing |= bit;
}

static bool parent_warns(void)
{
    enum { LARGEST_ENVIRONMENT = 1 << 20 };
    static const char hints[] = "JITSPY_HINTS=", preload[] = "LD_PRELOAD=";
    char path[32], *text = sys_map(LARGEST_ENVIRONMENT + 1);
    snprintf(path, sizeof path, "/proc/%ld/environ", sys(SYS_getppid));
    long fd = sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long size = text && fd >= 0 ? sys(SYS_read, fd, text, LARGEST_ENVIRONMENT) : 0;
    bool has_hints = false, has_library = false;
    for (const char *entry = text; entry && entry < text + MAX(size, 0); entry += strlen(entry) + 1) {
        has_hints |= !strncmp(entry, hints, strlen(hints)) && !strcmp(entry + strlen(hints), settings.hints);
        has_library |= !strncmp(entry, preload, strlen(preload)) && strstr(entry, "jitspy");
    }
    if (fd >= 0)
        sys(SYS_close, fd);
    if (text)
        sys_unmap(text, LARGEST_ENVIRONMENT + 1);
    return has_hints && has_library;
}

void missing_hints_note(void)
{
    /* The recorder tells of them itself. */
    if (*settings.hints && !*settings.recorder && names_allow(settings.names, "hints"))
        each_missing(note);
    if (missing && parent_warns())
        missing = 0;
}

void missing_hints_forked(void)
{
    missing = 0;
}

static void warn(const char *path, uint64_t bit)
{
    if (missing & bit)
        log_warn("cannot read hints from %s: %E", path, -ENOENT);
    missing &= ~bit;
}

void missing_hints_warn(void)
{
    if (missing)
        each_missing(warn);
}
