/* Descriptors that stay ours. The worker keeps them in a table of its own where it can. Otherwise they
 * sit high in the host's table, and each use first checks that the host has not closed or replaced
 * them. One that was lost is opened again by its path. For the engine only, unless stated. */
#pragma once

#include "vec.h"

#include <sys/stat.h>

struct file;

/* Adds O_CLOEXEC, O_NOCTTY and O_NONBLOCK; a file that it creates has mode 0600. `path` should be
 * absolute. Returns 0 or a negative errno value. */
int file_open(struct file **file, const char *path, int flags);

/* Accepts NULL. */
void file_close(struct file *file);

/* The descriptor, for one system call, or a negative errno value. */
int file_fd(struct file *file);

int file_stat(struct file *file, struct stat *status);

/* Reads until `size` bytes or the end. Returns how many, or a negative errno value if none. */
long file_read(struct file *file, uint64_t offset, void *out, size_t size);

/* Writes all, through EINTR and short writes; under O_APPEND at the end, whatever `offset` says, which
 * must still be the file's size. Refuses with -EFBIG what RLIMIT_FSIZE would answer with a signal.
 * Returns 0, or a negative errno value, when a part may have been written. */
int file_write(struct file *file, uint64_t offset, const void *bytes, size_t size);

/* Appends the whole file at `path` to `out`, with a NUL behind it that `count` leaves out. */
int file_slurp(const char *path, struct bytes *out);
int file_read_all(struct file *file, struct bytes *out);

/* Takes over `fd`, which has no path to be opened again by. Closes it on failure. */
int file_adopt(struct file **file, int fd);

/* The descriptor, or a negative errno value if it is lost. Safe on any thread that shares the table. */
int file_fd_if_open(const struct file *file);

/* Says that there is no host in this process: descriptors stay as they are, and any thread may open its own.
 */
void files_own_process(void);

/* Gives the calling thread, the worker, an empty descriptor table of its own, if the kernel allows. */
void files_isolate(void);

/* Whether the calling thread has that table. Safe in a hook. */
bool files_isolated(void);

/* Closes every descriptor, to be opened again at its next use: when the worker ends, after a scan on a
 * host's thread, and in a fork child. */
void files_release(void);

/* Opens them all again now, while the host still has the rights and the root that it had. */
void files_acquire(void);

/* In a fork child whose heap is lost: closes nothing, and forgets all. */
void files_abandon(void);
