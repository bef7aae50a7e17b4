/* Adds our names to the host's own perf map, at exit, where the host has given none. */
#include "capture/output/map.h"

#include "capture/output/map_lines.h"
#include "capture/output/owner.h"
#include "os/log.h"
#include "os/safe_read.h"
#include "os/sys.h"

#include <fcntl.h>
#include <stdio.h>

enum { STREAM_LIMIT = 1024 };

/* Whether the host's descriptor `fd` is the file. Ours may be in another table. */
static bool is_file(int fd, const struct stat *file)
{
    char path[32];
    struct stat status;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return !sys(SYS_newfstatat, AT_FDCWD, path, &status, 0) && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

/* exit flushes the host's streams after we have run, and those lines would land on ours or overlap them. */
static bool may_be_buffered(const struct stat *file)
{
#ifdef __GLIBC__
    extern FILE *_IO_list_all __attribute__((weak));
    if (&_IO_list_all) {
        FILE stream = {._chain = _IO_list_all};
        for (int i = 0; i < STREAM_LIMIT && stream._chain; i++)
            if (!safe_read_all((uintptr_t)stream._chain, &stream, sizeof stream) ||
                (stream._IO_write_ptr > stream._IO_write_base && is_file(stream._fileno, file)))
                return true;
        return stream._chain;
    }
#endif
    /* Other C libraries do not show their streams, so any descriptor may have one. */
    for (int fd = 0; fd < STREAM_LIMIT; fd++)
        if (is_file(fd, file))
            return true;
    return false;
}

static int leave_to_host(void *context, const struct perfmap_line *line, struct text text)
{
    (void)text;
    namemap_erase(context, line->range);
    return 0;
}

static int fill(struct map *map)
{
    struct stat before, after;
    int error = sys(SYS_newfstatat, AT_FDCWD, map->path, &before, AT_SYMLINK_NOFOLLOW);
    if (error || may_be_buffered(&before))
        return error ?: -EBUSY;
    struct file *file;
    if ((error = file_open(&file, map->path, O_RDWR | O_APPEND | O_NOFOLLOW)))
        return error;
    uint64_t size = before.st_size;
    error = map_lines_each(file, size, &map->waiting, leave_to_host) ?: file_stat(file, &after);
    if (!error && (after.st_ino != before.st_ino || after.st_size != before.st_size))
        error = -EBUSY;
    if (!error) {
        map->state = MAP_FILLED;
        error = map_lines_append_all(file, &size, map->owner->settings->max_output, &map->waiting);
    }
    file_close(file);
    return error;
}

void map_fill_gaps(struct map *map)
{
    const char *cause;
    int error = owner_of(map->owner, map->path, &cause) == OWNER_HOST ? fill(map) : 0;
    if (error)
        log_debug("the gaps in %s stay: %E", map->path, error);
    namemap_free(&map->waiting);
}
