/* A formatter small enough for a signal handler's stack, and a write that cannot harm the host. */
#include "os/log.h"

#include "os/file.h"
#include "os/filter.h"
#include "os/machine.h"
#include "os/sys.h"

#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

struct log_text {
    char text[512];
    size_t length;
};

enum kept { KEPT_NONE, KEPT_BUSY, KEPT_UNCHECKED, KEPT_CHECKED };
static _Atomic enum kept kept_state;
static struct log_text kept_line;

static struct {
    uint64_t device, inode;
} stderr_file;

/* strerror may translate, and for that allocate. These are the causes that a user can act on. */
static const struct {
    int error;
    char text[36];
} causes[] = {
    {EPERM, "Operation not permitted"},
    {ENOENT, "No such file or directory"},
    {EIO, "Input/output error"},
    {ENXIO, "No such device or address"},
    {EBADF, "Bad file descriptor"},
    {EAGAIN, "Resource temporarily unavailable"},
    {ENOMEM, "Cannot allocate memory"},
    {EACCES, "Permission denied"},
    {EBUSY, "Device or resource busy"},
    {EEXIST, "File exists"},
    {ENODEV, "No such device"},
    {ENOTDIR, "Not a directory"},
    {EISDIR, "Is a directory"},
    {EINVAL, "Invalid argument"},
    {ENFILE, "Too many open files in system"},
    {EMFILE, "Too many open files"},
    {ENOTTY, "Inappropriate ioctl for device"},
    {EFBIG, "File too large"},
    {ENOSPC, "No space left on device"},
    {ESPIPE, "Illegal seek"},
    {EROFS, "Read-only file system"},
    {ENAMETOOLONG, "File name too long"},
    {ENOSYS, "Function not implemented"},
    {ELOOP, "Too many levels of symbolic links"},
    {ESTALE, "Stale file handle"},
    {EDQUOT, "Disk quota exceeded"},
};

static void put_char(struct log_text *line, char c)
{
    if (line->length < sizeof line->text - 1)
        line->text[line->length++] = (unsigned char)c < ' ' || c == 0x7f ? '?' : c;
}

/* A long argument loses its middle, so that the cause behind it still fits. */
static void put_text(struct log_text *line, const char *text)
{
    enum { HALF = 120 };
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++) {
        if (i == HALF && length > 2 * HALF + 3) {
            for (int dot = 0; dot < 3; dot++)
                put_char(line, '.');
            i = length - HALF;
        }
        put_char(line, text[i]);
    }
}

static void put_number(struct log_text *line, uint64_t number, unsigned base)
{
    char digits[24] = {0}, *at = digits + sizeof digits - 1;
    do
        *--at = "0123456789abcdef"[number % base];
    while (number /= base);
    put_text(line, at);
}

static void put_signed(struct log_text *line, long number)
{
    if (number < 0)
        put_char(line, '-');
    put_number(line, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
}

static void put_cause(struct log_text *line, int error)
{
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (causes[i].error == -error) {
            put_text(line, causes[i].text);
            return;
        }
    }
    put_text(line, "error ");
    put_signed(line, -error);
}

static void put_format(struct log_text *line, const char *format, va_list args)
{
    for (const char *at = format; *at; at++) {
        if (*at != '%' || !at[1]) {
            put_char(line, *at);
            continue;
        }
        bool wide = (at[1] == 'l' || at[1] == 'z') && at[2];
        at += 1 + wide;
        if (*at == 's')
            put_text(line, va_arg(args, const char *) ?: "(null)");
        else if (*at == 'd')
            put_signed(line,
                       wide ? va_arg(args, long) : va_arg(args, int)); /* NOLINT(bugprone-branch-clone) */
        else if (*at == 'u' || *at == 'x')
            put_number(line, wide ? va_arg(args, unsigned long) : va_arg(args, unsigned),
                       *at == 'u' ? 10 : 16);
        else if (*at == 'E')
            put_cause(line, va_arg(args, int));
        else
            put_char(line, *at);
    }
}

void log_open(void)
{
    struct stat status = {0};
    if (sys(SYS_fstat, STDERR_FILENO, &status) == 0) {
        stderr_file.device = status.st_dev;
        stderr_file.inode = status.st_ino;
    }
}

/* False for a file of the host's, and where the write would block or raise SIGPIPE or SIGXFSZ. */
static bool may_write(int fd, size_t size)
{
    struct stat status = {0};
    if (sys(SYS_fstat, fd, &status) || status.st_dev != stderr_file.device ||
        status.st_ino != stderr_file.inode)
        return false;
    if (S_ISREG(status.st_mode))
        return status.st_size + size <= sys_limit(RLIMIT_FSIZE);
    struct pollfd ready = {.fd = fd, .events = POLLOUT};
    return sys(SYS_ppoll, &ready, 1, &(struct timespec){0}, NULL, 0) < 0 || ready.revents == POLLOUT;
}

/* The worker keeps no copy of stderr: that would hold open a pipe that a daemon has closed. */
static int borrow_stderr(void)
{
    int process = sys(SYS_pidfd_open, sys(SYS_getpid), 0);
    if (process < 0)
        return process;
    int fd = sys(SYS_pidfd_getfd, process, STDERR_FILENO, 0);
    sys(SYS_close, process);
    return fd;
}

static void compose(struct log_text *line, const char *format, va_list args)
{
    line->length = 0;
    put_text(line, "jitspy: ");
    put_format(line, format, args);
    line->text[line->length++] = '\n';
}

static void write_line(int fd, const struct log_text *line)
{
    while (sys(SYS_write, fd, line->text, line->length) == -EINTR)
        ;
}

static void keep(const struct log_text *line, enum kept how)
{
    if (atomic_compare_exchange_strong(&kept_state, &(enum kept){KEPT_NONE}, KEPT_BUSY)) {
        kept_line = *line;
        kept_state = how;
    }
}

void log_line(enum log_level level, const char *format, ...)
{
    if (level > settings.log)
        return;
    struct log_text line;
    va_list args;
    va_start(args, format);
    compose(&line, format, args);
    va_end(args);

    int fd = files_isolated() ? borrow_stderr() : STDERR_FILENO;
    if (fd < 0 && level == LOG_WARN)
        keep(&line, KEPT_UNCHECKED);
    if (fd >= 0 && may_write(fd, line.length))
        write_line(fd, &line);
    if (fd >= 0 && files_isolated())
        sys(SYS_close, fd);
}

void log_warn_later(const char *format, ...)
{
    struct log_text line;
    va_list args;
    va_start(args, format);
    compose(&line, format, args);
    va_end(args);
    if (settings.log >= LOG_WARN && may_write(STDERR_FILENO, line.length))
        keep(&line, KEPT_CHECKED);
}

void log_catch_up(void)
{
    enum kept how = kept_state;
    if (how < KEPT_UNCHECKED || files_isolated() ||
        !atomic_compare_exchange_strong(&kept_state, &how, KEPT_BUSY))
        return;
    if ((how == KEPT_CHECKED && !filter_allows(SYS_fstat)) || may_write(STDERR_FILENO, kept_line.length))
        write_line(STDERR_FILENO, &kept_line);
    kept_state = KEPT_NONE;
}

void log_retract(void)
{
    atomic_compare_exchange_strong(&kept_state, &(enum kept){KEPT_CHECKED}, KEPT_NONE);
}
