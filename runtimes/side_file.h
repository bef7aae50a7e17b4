/* Reads a file that a runtime keeps beside one that it has mapped, such as a table of symbols or of lines. */
#pragma once

#include "name.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Fills the empty `out` with the file `stem` + `suffix`, as process `pid` sees it, and a NUL that `count`
 * leaves out. Once the process is gone it is looked for in our own root, so check what it holds. For the
 * recorder. */
static inline bool side_file_read(uint32_t pid, struct text stem, const char *suffix, struct bytes *out)
{
    enum { LARGEST = 256 << 20, FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY };
    char path[PATH_MAX];
    int root = snprintf(path, sizeof path, "/proc/%u/root", pid);
    bool is_gone = access(path, X_OK) != 0;
    snprintf(path + root, sizeof path - root, "%.*s%s", (int)stem.size, stem.at, suffix);
    const char *chosen = is_gone ? path + root : path;
    /* Opening a device could have effects. */
    struct stat status;
    if (stat(chosen, &status) || !S_ISREG(status.st_mode) || status.st_size > LARGEST ||
        vec_reserve(out, status.st_size + 1))
        return false;
    int descriptor = open(chosen, FLAGS);
    if (descriptor < 0)
        return false;
    out->count = read(descriptor, out->items, status.st_size) == status.st_size ? status.st_size : 0;
    out->items[out->count] = '\0';
    close(descriptor);
    return out->count > 0;
}
