/* Whose file is at a path that we want, and the warning when we cannot have it. */
#pragma once

#include "os/file.h"
#include "os/settings.h"
#include "os/target.h"

enum ownership {
    OWNER_NONE,    /* there is no file */
    OWNER_STALE,   /* an earlier process with our pid */
    OWNER_SEALED,  /* we, before an exec */
    OWNER_HOST,    /* this process, but not we */
    OWNER_FOREIGN, /* it is no plain file of this user's */
};

/* The process that files are written for. Set the first two members, and zero the others. */
struct file_owner {
    struct target *target;
    const struct settings *settings;
    uint64_t pid, started; /* on CLOCK_BOOTTIME; 0 if unknown */
    int told;              /* the cause of the last warning */
};

/* Learns when the process began. Call it while /proc is there, and again in a fork child. */
void owner_learn(struct file_owner *owner);

/* Sets `cause` for OWNER_FOREIGN. */
enum ownership owner_of(struct file_owner *owner, const char *path, const char **cause);

/* Opens our file at `path` for reading and writing: a new one, in place of a stale one, or the one that we
 * sealed. Returns 0, -EEXIST if the host has the path, or another negative errno value, after a warning. */
int owner_open(struct file_owner *owner, struct file **file, const char *path, int flags);

/* Marks the file as this process's, for the program that an exec may bring. Any later write undoes that. */
void owner_seal(struct file_owner *owner, struct file *file);

/* The error of a file that has reached JITSPY_MAX_OUTPUT. */
enum { OWNER_CAPPED = -EMSGSIZE };

/* Says that `path` cannot be written. A cause that hits both files, or each fork child, is told once. */
void owner_warn(struct file_owner *owner, const char *path, int error);
