/* The hooks on the ways out of a process image, and on fork. */
#include "os/next.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"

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
#define AROUND_EXEC(call)                                                                                    \
    ({                                                                                                       \
        bool held = life_exec();                                                                             \
        int result = (call);                                                                                 \
        if (held)                                                                                            \
            life_exec_failed();                                                                              \
        result;                                                                                              \
    })

HOOK int execve(const char *path, char *const argv[], char *const envp[])
{
    return AROUND_EXEC(NEXT(execve)(path, argv, envp));
}

HOOK int execv(const char *path, char *const argv[])
{
    return AROUND_EXEC(NEXT(execv)(path, argv));
}

HOOK int execvp(const char *file, char *const argv[])
{
    return AROUND_EXEC(NEXT(execvp)(file, argv));
}

HOOK int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return AROUND_EXEC(NEXT(execvpe)(file, argv, envp));
}

HOOK int fexecve(int fd, char *const argv[], char *const envp[])
{
    return AROUND_EXEC(NEXT(fexecve)(fd, argv, envp));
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
