/* The list of our open files, and whose descriptor table they are in. */
#include "os/file.h"

#include "os/machine.h"
#include "os/next.h"
#include "os/sys.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>

struct file {
    struct file *next;
    atomic_int fd;        /* or a negative errno value */
    atomic_bool isolated; /* `fd` is in the worker's own table */
    _Atomic uint64_t device, inode;
    int flags;
    char path[];
};

enum {
    UNSHARE_TABLE = 1 << 1, /* CLOSE_RANGE_UNSHARE */
    /* In the host's table, stay clear of the numbers that programs expect from open and that shells
     * assign, yet below 1,024, where select and the default limit end. */
    HIGH_DESCRIPTOR = 900,
    FIRST_PRIVATE_DESCRIPTOR = 3, /* a stray write to stderr must not reach a file of ours */
};

static struct file *files;
static THREAD_LOCAL bool isolated;
static bool owns_process;

void files_own_process(void)
{
    owns_process = true;
}

void files_isolate(void)
{
#ifndef __SANITIZE_THREAD__ /* which reports on descriptor 2 of the thread that raced */
    /* Our log lines need the host's stderr, which only pidfd_getfd can then lend us. */
    bool can_borrow = sys(SYS_pidfd_getfd, -1, 0, 0) == -EBADF;
    isolated = can_borrow && sys(SYS_close_range, 0, ~0U, UNSHARE_TABLE) == 0;
#endif
}

bool files_isolated(void)
{
    return isolated;
}

static int move_aside(int fd)
{
    long floor =
        isolated ? FIRST_PRIVATE_DESCRIPTOR : (long)MIN(HIGH_DESCRIPTOR, sys_limit(RLIMIT_NOFILE) / 8 * 7);
    if (owns_process || fd >= floor)
        return fd;
    int moved = sys(SYS_fcntl, fd, F_DUPFD_CLOEXEC, floor);
    sys(SYS_close, fd);
    return moved;
}

/* Makes `fd` the file's descriptor, provided that it is the same file as before. */
static int attach(struct file *file, int fd)
{
    fd = fd < 0 ? fd : move_aside(fd);
    if (fd < 0)
        return fd;
    struct stat status = {0};
    int error = sys(SYS_fstat, fd, &status);
    bool renumbered = !strncmp(file->path, "/proc/", strlen("/proc/"));
    if (!error && file->inode && !renumbered &&
        (status.st_dev != file->device || status.st_ino != file->inode))
        error = -ESTALE;
    if (error) {
        sys(SYS_close, fd);
        return error;
    }
    file->device = status.st_dev;
    file->inode = status.st_ino;
    file->isolated = isolated;
    file->fd = fd;
    return fd;
}

static int open_path(const char *path, int flags)
{
    int fd;
    do
        fd = sys(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    while (fd == -EINTR);
    return fd;
}

/* Opens `path`, unless it is empty and `fd` is the file. */
static int add_file(struct file **out, const char *path, int flags, int fd)
{
    struct file *file = mem_zalloc(sizeof *file + strlen(path) + 1);
    *out = NULL;
    if (!file) {
        if (fd >= 0)
            sys(SYS_close, fd);
        return -ENOMEM;
    }
    memcpy(file->path, path, strlen(path) + 1);
    file->flags = flags & ~(O_CREAT | O_EXCL | O_TRUNC);
    fd = attach(file, fd >= 0 ? fd : open_path(path, flags));
    if (fd < 0) {
        mem_free(file);
        return fd;
    }
    if (!owns_process) {
        file->next = files;
        files = file;
    }
    *out = file;
    return 0;
}

int file_open(struct file **file, const char *path, int flags)
{
    return add_file(file, path, flags, -1);
}

int file_adopt(struct file **file, int fd)
{
    return add_file(file, "", 0, fd);
}

int file_fd_if_open(const struct file *file)
{
    int fd = file->fd;
    if (fd < 0 || file->isolated != isolated)
        return -EBADF;
    struct stat status = {0};
    bool ours =
        owns_process || isolated ||
        (sys(SYS_fstat, fd, &status) == 0 && status.st_dev == file->device && status.st_ino == file->inode);
    return ours ? fd : -EBADF;
}

int file_fd(struct file *file)
{
    int fd = file_fd_if_open(file);
    if (fd >= 0 || !file->path[0])
        return fd;
    file->fd = -EBADF;
    return attach(file, open_path(file->path, file->flags));
}

static void release(struct file *file)
{
    int fd = file_fd_if_open(file);
    file->fd = -EBADF;
    if (fd >= 0)
        sys(SYS_close, fd);
}

void file_close(struct file *file)
{
    if (!file)
        return;
    release(file);
    struct file **link = &files;
    while (*link && *link != file)
        link = &(*link)->next;
    if (*link)
        *link = file->next;
    mem_free(file);
}

void files_release(void)
{
    for (struct file *file = files; file; file = file->next)
        release(file);
}

void files_acquire(void)
{
    for (struct file *file = files; file; file = file->next)
        file_fd(file);
}

void files_abandon(void)
{
    files = NULL;
}

int file_stat(struct file *file, struct stat *status)
{
    int fd = file_fd(file);
    return fd < 0 ? fd : sys(SYS_fstat, fd, status);
}

long file_read(struct file *file, uint64_t offset, void *out, size_t size)
{
    int fd = file_fd(file);
    if (fd < 0)
        return fd;
    size_t done = 0;
    while (done < size) {
        long count = sys(SYS_pread64, fd, (char *)out + done, size - done, offset + done);
        if (count == -EINTR)
            continue;
        if (count <= 0)
            return done ? (long)done : count;
        done += count;
    }
    return (long)done;
}

int file_write(struct file *file, uint64_t offset, const void *bytes, size_t size)
{
    if (offset + size > sys_limit(RLIMIT_FSIZE))
        return -EFBIG;
    for (size_t done = 0; done < size;) {
        int fd = file_fd(file);
        long count =
            fd < 0 ? fd : sys(SYS_pwrite64, fd, (const char *)bytes + done, size - done, offset + done);
        if (count == -EINTR)
            continue;
        if (count <= 0)
            return count ? (int)count : -EIO;
        done += count;
    }
    return 0;
}

int file_read_all(struct file *file, struct bytes *out)
{
    enum { CHUNK = 16 << 10 };
    long count;
    uint64_t offset = 0;
    do {
        count =
            vec_reserve(out, CHUNK + 1) ? -ENOMEM : file_read(file, offset, out->items + out->count, CHUNK);
        if (count >= 0) {
            offset += count;
            out->count += count;
            out->items[out->count] = '\0';
        }
    } while (count == CHUNK);
    return count < 0 ? (int)count : 0;
}

int file_slurp(const char *path, struct bytes *out)
{
    struct file *file;
    int error = file_open(&file, path, O_RDONLY) ?: file_read_all(file, out);
    file_close(file);
    return error;
}
