/* The child stays in our process group and keeps our descriptors, mask and ignored signals, so it runs as it
 * would without us. */
#include "cli/record/child.h"

#include "basics.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH};

/* A closed stderr or a size limit must fail a write, not end the recording. */
static const int held_back[] = {SIGPIPE, SIGXFSZ};

_Noreturn static void become_command(int gate, char *const *argv, const sigset_t *mask, sighandler_t on_child)
{
    char go;
    if (read(gate, &go, 1) == 1) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(argv[0], argv);
        send(gate, &errno, sizeof errno, MSG_NOSIGNAL);
    }
    _exit(127);
}

int child_fork(struct child *child, char *const *argv)
{
    sigset_t watched, blocked, before;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaddset(&watched, passed_on[i]);
    blocked = watched;
    for (size_t i = 0; i < COUNT_OF(held_back); i++)
        sigaddset(&blocked, held_back[i]);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);

    int gate[2];
    *child = (struct child){.signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (child->signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) != 0 ||
        (child->pid = fork()) < 0)
        return -errno;
    close(gate[child->pid == 0 ? 0 : 1]);
    if (child->pid == 0)
        become_command(gate[1], argv, &before, on_child);
    child->gate = gate[0];
    return 0;
}

bool signal_is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int child_adopt(struct child *child, pid_t pid)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR2);
    if (!signal_is_ignored(SIGHUP))
        sigaddset(&signals, SIGHUP);
    *child = (struct child){pid, .signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
                            .is_foreign = true};
    /* The poller takes the first. The others would suspend us, and with us a thread that we hold. */
    static const int for_tracing[] = {SIGCHLD, SIGTSTP, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(for_tracing); i++)
        sigaddset(&signals, for_tracing[i]);
    for (size_t i = 0; i < COUNT_OF(held_back); i++)
        sigaddset(&signals, held_back[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    return child->signals < 0 ? -errno : 0;
}

int child_release(struct child *child)
{
    int error = 0;
    send(child->gate, "", 1, MSG_NOSIGNAL);
    if (read(child->gate, &error, sizeof error) == sizeof error)
        child_cancel(child);
    else
        close(child->gate);
    return -error;
}

void child_cancel(struct child *child)
{
    close(child->gate);
    waitpid(child->pid, NULL, 0);
}

/* What a terminal sends goes to the whole group, but for the hangup that tells a session's leader. */
static bool reached_child(const struct child *child, const struct signalfd_siginfo *info)
{
    if (info->ssi_code != SI_KERNEL)
        return (pid_t)info->ssi_pid == child->pid;
    return getpgid(child->pid) == getpgrp() && !(info->ssi_signo == SIGHUP && getsid(0) == getpid());
}

void child_tend(struct child *child)
{
    struct signalfd_siginfo info;
    while (read(child->signals, &info, sizeof info) == sizeof info)
        if (info.ssi_signo == SIGUSR2 && child->keeps_usr2)
            child->has_usr2 = true;
        else if (child->is_foreign)
            child->ended = true;
        else if (info.ssi_signo != SIGCHLD && !child->ended && !reached_child(child, &info))
            kill(child->pid, (int)info.ssi_signo);
    if (child->is_foreign)
        return;

    /* As a container's first process we also inherit orphans. */
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;)
        if (pid == child->pid) {
            child->ended = true;
            child->status = status;
            child->usage = usage;
        }
}

bool child_take_usr2(struct child *child)
{
    bool has_come = child->has_usr2;
    child->has_usr2 = false;
    return has_come;
}

int child_mirror(const struct child *child)
{
    if (WIFEXITED(child->status))
        return WEXITSTATUS(child->status);
    int number = WTERMSIG(child->status);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    fflush(NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
    return 128 + number;
}
