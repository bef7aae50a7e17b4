/* The hooks on the ways out of a process image, and on fork. */
#include "os/next.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/hooks/preload_variable.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

DECLARE_NEXT(_exit);
DECLARE_NEXT(quick_exit);
DECLARE_NEXT(daemon);
DECLARE_NEXT(fork);
DECLARE_NEXT(execve);
DECLARE_NEXT(execv);
DECLARE_NEXT(execvp);
DECLARE_NEXT(execvpe);
DECLARE_NEXT(fexecve);

HOOK void _exit(int status)
{
    life_exit();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

HOOK void _Exit(int status)
{
    _exit(status);
}

HOOK void quick_exit(int status)
{
    life_exit();
    NEXT(quick_exit)(status);
    __builtin_unreachable();
}

HOOK pid_t fork(void)
{
    pid_t child = NEXT(fork)();
    if (child == 0)
        engine_safe_moment();
    return child;
}

/* The parent ends inside libc, where no hook sees it. */
HOOK int daemon(int keep_folder, int keep_stdio)
{
    bool held = life_exec();
    int result = NEXT(daemon)(keep_folder, keep_stdio);
    if (held)
        life_exec_failed();
    engine_safe_moment();
    return result;
}

/* libc's exec functions call each other past the PLT, so each needs its own hook. */
struct exec_call {
    enum { EXECVE, EXECV, EXECVP, EXECVPE, FEXECVE } form;
    const char *path;
    int fd;
    char *const *argv;
};

/* Each goes to its own successor, as other interposers expect, unless that cannot take another environment.
 */
static int call_next(char *const envp[], void *context)
{
    const struct exec_call *call = context;
    if (call->form == FEXECVE)
        return NEXT(fexecve)(call->fd, call->argv, envp);
    if (envp == environ && (call->form == EXECV || call->form == EXECVP))
        return (call->form == EXECV ? NEXT(execv) : NEXT(execvp))(call->path, call->argv);
    return (call->form == EXECV || call->form == EXECVE ? NEXT(execve) : NEXT(execvpe))(call->path,
                                                                                        call->argv, envp);
}

static int execute(struct exec_call call, char *const envp[])
{
    bool held = life_exec();
    int result = preload_variable_around(envp, call_next, &call);
    if (held)
        life_exec_failed();
    return result;
}

HOOK int execve(const char *path, char *const argv[], char *const envp[])
{
    return execute((struct exec_call){EXECVE, path, -1, argv}, envp);
}

HOOK int execv(const char *path, char *const argv[])
{
    return execute((struct exec_call){EXECV, path, -1, argv}, environ);
}

HOOK int execvp(const char *file, char *const argv[])
{
    return execute((struct exec_call){EXECVP, file, -1, argv}, environ);
}

HOOK int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return execute((struct exec_call){EXECVPE, file, -1, argv}, envp);
}

HOOK int fexecve(int fd, char *const argv[], char *const envp[])
{
    return execute((struct exec_call){FEXECVE, NULL, fd, argv}, envp);
}

/* Through our hook on syscall(), since not every libc has the function. */
HOOK int execveat(int folder, const char *path, char *const argv[], char *const envp[], int flags)
{
    return (int)syscall(SYS_execveat, folder, path, argv, envp, flags);
}

enum list_form { EXECL, EXECLP, EXECLE };

static int exec_list(enum list_form form, const char *path, const char *first, va_list args)
{
    size_t count = 1;
    va_list counting;
    va_copy(counting, args);
    for (const char *argument = first; argument; count++)
        argument = va_arg(counting, const char *);
    va_end(counting);

    char *argv[count];
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(args, char *);
    if (form == EXECLE)
        return execve(path, argv, va_arg(args, char *const *));
    return form == EXECLP ? execvp(path, argv) : execv(path, argv);
}

#define LIST_HOOK(name, form)                                                                                \
    HOOK int name(const char *path, const char *first, ...)                                                  \
    {                                                                                                        \
        va_list args;                                                                                        \
        va_start(args, first);                                                                               \
        int result = exec_list(form, path, first, args);                                                     \
        va_end(args);                                                                                        \
        return result;                                                                                       \
    }

LIST_HOOK(execl, EXECL)
LIST_HOOK(execlp, EXECLP)
LIST_HOOK(execle, EXECLE)
