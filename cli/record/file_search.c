/* Tries each way that may lead to a mapped file, and checks by the inode where it has led. */
#include "cli/record/file_search.h"

#include "cli/terminal.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

/* A mapping is looked at within a second of its load. */
enum { EXPECTED_FILES = 128 };

static struct expected_file {
    bool is_open;
    int descriptor;
} expected[EXPECTED_FILES];

int file_open_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode)
               ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
               : -1;
}

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

void file_search_expect(uint32_t pid, const char *path)
{
    static size_t next;
    /* The loader searches for a bare name, among files that are there to stay. */
    if (!strchr(path, '/'))
        return;
    const char *number = after(path, "/proc/self/fd/") ?: after(path, "/dev/fd/");
    char *ours = format_text("/proc/%u/%s/%s", pid,
                             number         ? "fd"
                             : *path == '/' ? "root"
                                            : "cwd",
                             number ?: path);
    int descriptor = file_open_regular(ours);
    free(ours);
    if (descriptor < 0)
        return;
    struct expected_file *oldest = &expected[next++ % EXPECTED_FILES];
    if (oldest->is_open)
        close(oldest->descriptor);
    *oldest = (struct expected_file){true, descriptor};
}

static bool is_mapped_file(int descriptor, const struct mapping *mapping)
{
    /* An overlay may put the number of the layer above these bits. */
    const uint64_t layer_inode = (UINT64_C(1) << 48) - 1;
    struct stat status;
    struct statfs system;
    if (fstat(descriptor, &status) != 0 || (status.st_ino ^ mapping->inode) & layer_inode)
        return false;
    if (status.st_dev == makedev(mapping->device >> 32, (uint32_t)mapping->device))
        return status.st_ino == mapping->inode;
    /* These tell stat another device than they tell the mapping. */
    return fstatfs(descriptor, &system) == 0 &&
           (system.f_type == OVERLAYFS_SUPER_MAGIC || (uint32_t)system.f_type == BTRFS_SUPER_MAGIC);
}

/* Frees `path`. */
static int try_path(char *path, const struct mapping *mapping)
{
    int descriptor = file_open_regular(path);
    free(path);
    if (descriptor < 0 || is_mapped_file(descriptor, mapping))
        return descriptor;
    close(descriptor);
    return -1;
}

static int try_expected(const struct mapping *mapping)
{
    for (size_t i = 0; i < EXPECTED_FILES; i++)
        if (expected[i].is_open && is_mapped_file(expected[i].descriptor, mapping))
            return fcntl(expected[i].descriptor, F_DUPFD_CLOEXEC, 0);
    return -1;
}

/* Closing a file drops only the locks of the process that closes it, so the host's are safe. */
static int try_open_files(uint32_t pid, const struct mapping *mapping)
{
    char *path = format_text("/proc/%u/fd", pid);
    DIR *folder = opendir(path);
    int descriptor = -1;
    struct stat status;
    for (const struct dirent *entry; folder && descriptor < 0 && (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && status.st_ino == mapping->inode)
            descriptor = try_path(format_text("%s/%s", path, entry->d_name), mapping);
    if (folder)
        closedir(folder);
    free(path);
    return descriptor;
}

static bool has_changed_since(int descriptor, uint64_t stamp)
{
    struct stat status;
    struct timespec date;
    if (fstat(descriptor, &status) != 0 || clock_gettime(CLOCK_REALTIME, &date) != 0)
        return true;
    /* A time in the future is a file server's, and wraps around to a great age. */
    return nanoseconds(date) - nanoseconds(status.st_ctim) < monotonic_now() - stamp;
}

static bool is_still_mapped(struct hosts *hosts, uint32_t pid, const struct mapping *mapping)
{
    struct target *target = hosts_open_target(hosts, pid);
    struct mapping now;
    bool is_there = target && target_refresh_mappings(target) == 0 &&
                    target_find_mapping(target, mapping->range.start, 0, &now) &&
                    now.inode == mapping->inode && range_overlaps(now.range, mapping->range);
    target_close(target);
    return is_there;
}

int file_search(struct hosts *hosts, uint32_t pid, const struct mapping *mapping, uint64_t stamp)
{
    struct range range = mapping->range;
    int descriptor = try_path(format_text("/proc/%u/root%s", pid, mapping->path), mapping);
    if (descriptor < 0)
        descriptor = try_path(format_text("%s", mapping->path), mapping);
    if (descriptor < 0)
        descriptor = try_path(format_text("/proc/%u/exe", pid), mapping);
    if (descriptor < 0)
        descriptor = try_expected(mapping);
    if (descriptor < 0)
        descriptor = try_path(
            format_text("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, range.start, range.end), mapping);
    if (descriptor < 0)
        descriptor = try_open_files(pid, mapping);
    /* Once nothing maps it, an inode may be rewritten or go to a new file. Deleting it changes only its
     * times. */
    struct stat status;
    if (descriptor < 0 || !has_changed_since(descriptor, stamp) ||
        (fstat(descriptor, &status) == 0 && !status.st_nlink) || is_still_mapped(hosts, pid, mapping))
        return descriptor;
    close(descriptor);
    return -1;
}
