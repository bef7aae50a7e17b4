/* Tells files apart by their age, and knows our own by a seal in the nanoseconds of their mtime. */
#include "capture/output/owner.h"

#include "hash.h"
#include "os/log.h"
#include "os/sys.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <time.h>

enum {
    SEAL_UNIT = 100000, /* below it the nanoseconds are SEAL_MARK, and above it they name the process */
    SEAL_MARK = 54877,
    START_FIELD = 22, /* of /proc/self/stat */
};

/* File times come from a clock that lags by up to a tick. */
#define FILE_TIME_LAG (10 * MILLISECOND)

void owner_learn(struct file_owner *owner)
{
    uint64_t pid = owner->target->pid, ticks = 0;
    if (owner->pid == pid)
        return;
    struct bytes text = {0};
    char path[sizeof owner->target->proc + sizeof "/stat"];
    stpcpy(stpcpy(path, owner->target->proc), "/stat");
    /* The second field is the program's name, which may hold anything. */
    const char *at = file_slurp(path, &text) ? NULL : strrchr((char *)text.items, ')');
    for (int field = 2; at && field < START_FIELD; field++)
        at = strchr(at + 1, ' ');
    while (at && *++at >= '0' && *at <= '9')
        ticks = ticks * 10 + (*at - '0');
    vec_free(&text);
    owner->pid = pid;
    owner->started = ticks * (SECOND / MAX(getauxval(AT_CLKTCK), 1));
}

static long seal(const struct file_owner *owner)
{
    const uint64_t process[] = {owner->pid, owner->started};
    return (long)(hash_bytes(process, sizeof process) % (SECOND / SEAL_UNIT)) * SEAL_UNIT + SEAL_MARK;
}

static uint64_t nanoseconds(struct timespec time)
{
    return time.tv_sec < 0 ? 0 : time.tv_sec * SECOND + time.tv_nsec;
}

static bool is_older_than_process(const struct file_owner *owner, const struct stat *status)
{
    uint64_t started = sys_clock(CLOCK_REALTIME) - sys_clock(CLOCK_BOOTTIME) + owner->started;
    return MIN(nanoseconds(status->st_mtim), nanoseconds(status->st_ctim)) + FILE_TIME_LAG < started;
}

static const char *hazard(const struct file_owner *owner, const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        return "it is a symbolic link";
    if (!S_ISREG(status->st_mode))
        return "it is not a regular file";
    if (status->st_uid != (owner->target->is_self ? (uid_t)sys(SYS_geteuid) : owner->target->uid))
        return "it belongs to another user";
    return status->st_nlink > 1 ? "it has another hard link" : NULL;
}

static enum ownership judge(const struct file_owner *owner, const struct stat *status, const char **cause)
{
    if ((*cause = hazard(owner, status)))
        return OWNER_FOREIGN;
    if (status->st_mtim.tv_nsec % SEAL_UNIT == SEAL_MARK && !(status->st_mode & (S_IRWXG | S_IRWXO)))
        return status->st_mtim.tv_nsec == seal(owner) ? OWNER_SEALED : OWNER_STALE;
    return is_older_than_process(owner, status) ? OWNER_STALE : OWNER_HOST;
}

enum ownership owner_of(struct file_owner *owner, const char *path, const char **cause)
{
    struct stat status;
    if (sys(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW))
        return OWNER_NONE;
    owner_learn(owner);
    return judge(owner, &status, cause);
}

/* The file may have been swapped since we looked at its path. */
static int open_sealed(struct file_owner *owner, struct file **file, const char *path, int flags)
{
    struct stat status;
    const char *cause;
    int error = file_open(file, path, flags);
    if (!error && !(error = file_stat(*file, &status)) && judge(owner, &status, &cause) != OWNER_SEALED)
        error = -EEXIST;
    if (error) {
        file_close(*file);
        *file = NULL;
    }
    return error;
}

int owner_open(struct file_owner *owner, struct file **file, const char *path, int flags)
{
    const char *cause;
    enum ownership whose = owner_of(owner, path, &cause);
    if (whose == OWNER_FOREIGN) {
        log_warn("cannot write %s: %s", path, cause);
        return -EPERM;
    }
    int error = whose == OWNER_STALE ? sys(SYS_unlinkat, AT_FDCWD, path, 0) : 0;
    flags |= O_RDWR | O_NOFOLLOW;
    if (whose == OWNER_SEALED)
        error = open_sealed(owner, file, path, flags);
    else if (!error)
        error = file_open(file, path, flags | O_CREAT | O_EXCL);
    if (error && error != -EEXIST)
        owner_warn(owner, path, error);
    return error;
}

void owner_seal(struct file_owner *owner, struct file *file)
{
    uint64_t latest = sys_clock(CLOCK_REALTIME) - seal(owner); /* so that the time lies in the past */
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {(time_t)(latest / SECOND), seal(owner)}};
    int fd = file_fd(file);
    if (fd >= 0)
        sys(SYS_utimensat, fd, NULL, times, 0);
}

void owner_warn(struct file_owner *owner, const char *path, int error)
{
    enum log_level level = error == owner->told ? LOG_DEBUG : LOG_WARN;
    owner->told = error;
    if (error == OWNER_CAPPED)
        log_line(level, "%s has reached JITSPY_MAX_OUTPUT, %lu bytes: new code gets no name", path,
                 (unsigned long)owner->settings->max_output);
    else if (error == -EFBIG)
        log_line(level, "cannot write %s: %E (RLIMIT_FSIZE, ulimit -f)", path, error);
    else
        log_line(level, "cannot write %s: %E", path, error);
}
