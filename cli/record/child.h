/* The recorded command as our child: its start, the signals meant for it, and its end. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    int gate;        /* a socket to the child, until it has called exec */
    int signals;     /* readable when child_tend has work */
    bool is_foreign; /* we have attached to it: `ended` then also means that the user has had enough */
    bool ended;
    bool keeps_usr2, has_usr2; /* SIGUSR2 is for us; one has come */
    int status;
    struct rusage usage;
};

/* Forks a child that waits for child_release. From here on, signals that would end us are for it. */
int child_fork(struct child *child, char *const *argv);

/* As SIGHUP is under nohup. Such a signal must not end us, also if we block it and wait for it. */
bool signal_is_ignored(int number);

/* For a process that is not ours. From here on, signals that would end us end the recording. */
int child_adopt(struct child *child, pid_t pid);

/* Lets the child exec. Returns 0, or the negative errno value of its exec. */
int child_release(struct child *child);

/* Ends a child that was not released. */
void child_cancel(struct child *child);

/* Passes on the signals that have come, and notices the child's end. */
void child_tend(struct child *child);

/* Whether a SIGUSR2 for us has come since the last call. */
bool child_take_usr2(struct child *child);

/* Ends us as the child ended. Returns the status to exit with, unless it is by a signal. */
int child_mirror(const struct child *child);
