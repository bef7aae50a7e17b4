/* The hook on syscall(), through which hosts make the calls that our other hooks watch. */
#include "os/next.h"
#include "os/sys.h"
#include "preload/engine/life.h"
#include "preload/hooks/memory.h"
#include "preload/hooks/sandbox.h"

#include <stdarg.h>
#include <unistd.h>

DECLARE_NEXT(syscall);

static long pass_on(long number, const long *a)
{
    return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static long change_memory(long number, const long *a, uint64_t caller)
{
    struct memory_change change;
    bool noted;
    if (number == SYS_mmap)
        noted = memory_map_begin(&change, a[0], a[1], (int)a[2], (int)a[3], (int)a[4], caller);
    else if (number == SYS_munmap)
        noted = memory_unmap_begin(&change, a[0], a[1]);
    else if (number == SYS_mremap)
        noted = memory_remap_begin(&change, a[0], a[1], a[2], (int)a[3], a[4], caller);
    else
        noted = memory_protect_begin(&change, a[0], a[1], (int)a[2], caller);
    long result = pass_on(number, a);
    if (noted)
        memory_end(&change, result);
    return result;
}

static long confine(long number, const long *args)
{
    struct confinement confinement;
    bool noted = sandbox_begin(&confinement, number, args);
    long result = pass_on(number, args);
    if (noted)
        sandbox_end(&confinement, result);
    return result;
}

static long execute(long number, const long *args)
{
    bool held = life_exec();
    long result = pass_on(number, args);
    if (held)
        life_exec_failed();
    return result;
}

HOOK long syscall(long number, ...)
{
    long args[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < COUNT_OF(args); i++)
        args[i] = va_arg(list, long);
    va_end(list);

    switch (number) {
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return change_memory(number, args, HOOK_CALLER);
    case SYS_unshare:
    case SYS_setns:
    case SYS_seccomp:
    case SYS_prctl:
    case SYS_capset:
    case SYS_ioctl:
        return confine(number, args);
    case SYS_execve:
    case SYS_execveat:
        return execute(number, args);
    case SYS_exit:
        life_thread_exit();
        return pass_on(number, args);
    case SYS_exit_group:
        life_exit();
        return pass_on(number, args);
    default:
        return pass_on(number, args);
    }
}
