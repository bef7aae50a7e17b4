/* Before glibc 2.34 these functions are in libpthread, which the host may lack, so none is linked. */
#include "os/thread.h"

#include "os/file.h"
#include "os/filter.h"
#include "os/machine.h"
#include "os/next.h"
#include "os/sys.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

DECLARE_NEXT(pthread_attr_setstack);
DECLARE_NEXT(pthread_create);
DECLARE_NEXT(pthread_key_create);
DECLARE_NEXT(pthread_setspecific);
DECLARE_NEXT(pthread_timedjoin_np);

/* libc makes these for a thread, past our own layer. */
static bool filter_allows_threads(void)
{
    static const short calls[] = {SYS_clone, SYS_clone3, SYS_rt_sigprocmask, SYS_set_robust_list,
                                  SYS_rseq,  SYS_futex,  SYS_madvise,        SYS_exit};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (!filter_allows(calls[i]))
            return false;
    return true;
}

static void *enter(void *argument)
{
    struct thread *thread = argument;
    thread->id = sys(SYS_gettid);
    return thread->function(NULL);
}

/* The stack is ours because libc would put one where the host may have just unmapped something. */
static int start_on(struct thread *thread, size_t size)
{
    if (thread->stack.size < size && !stack_map(&thread->stack, size))
        return -ENOMEM;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = NEXT(pthread_attr_setstack)(&attributes, thread->stack.base, thread->stack.size);
    if (!error)
        error = NEXT(pthread_create)(&thread->handle, &attributes, enter, thread);
    pthread_attr_destroy(&attributes);
    return -error;
}

/* Such a host may lack libdl too. libc's own dlopen is there in just the versions that have a libpthread. */
static void load_libpthread(void)
{
    const unsigned as_dlopen = 0x80000000; /* __RTLD_DLOPEN */
    struct next libc_dlopen = {.name = "__libc_dlopen_mode"};
    void *(*load)(const char *, unsigned) = next_resolve(&libc_dlopen);
    if (load)
        load("libpthread.so.0", RTLD_NOW | as_dlopen);
}

int thread_start(struct thread *thread, void *(*function)(void *))
{
    /* The host's thread-local storage comes out of the stack, and its exit handlers may run on it. */
    const size_t usual = 8 * STACK_SIZE, largest = 256 * STACK_SIZE;
    if (!filter_allows_threads())
        return -EPERM;
    if (!NEXT(pthread_create))
        load_libpthread();
    if (!NEXT(pthread_create) || !NEXT(pthread_attr_setstack))
        return -ENOSYS;
    thread->function = function;
    int error = start_on(thread, usual);
    return error == -EINVAL ? start_on(thread, largest) : error;
}

bool thread_join(struct thread *thread, uint64_t timeout)
{
    uint64_t limit = sys_clock(CLOCK_REALTIME) + timeout, deadline = sys_now() + timeout;
    struct timespec time = {(time_t)(limit / SECOND), (long)(limit % SECOND)};
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    bool joined = NEXT(pthread_timedjoin_np)(thread->handle, NULL, &time) == 0;
    pthread_setcancelstate(cancellation, NULL);
    /* The kernel wakes the joiner first, and takes the thread out of the process a moment later. */
    while (joined && sys(SYS_tgkill, sys(SYS_getpid), thread->id, 0) == 0 && sys_now() < deadline)
        sys(SYS_nanosleep, &(struct timespec){.tv_nsec = 20 * MICROSECOND}, NULL);
    return joined;
}

/* Field `number` of /proc/self/stat, given where the third starts. */
static long stat_field(const char *third, int number)
{
    for (; third && number > 3; number--)
        third = strchr(third + 1, ' ');
    return third ? strtol(third, NULL, 10) : 0;
}

bool thread_is_last(int *status)
{
    enum { THREAD_COUNT = 20, EXIT_CODE = 52 };
    struct bytes text = {0};
    const char *name_end = file_slurp("/proc/self/stat", &text) ? NULL : strrchr((char *)text.items, ')');
    /* The main thread stays, as a zombie, and is counted. */
    bool last = name_end && !strncmp(name_end, ") Z", 3) && stat_field(name_end + 2, THREAD_COUNT) == 2;
    if (last) {
        int code = (int)stat_field(name_end + 2, EXIT_CODE);
        *status = WIFSIGNALED(code) ? 128 + WTERMSIG(code) : WEXITSTATUS(code);
    }
    vec_free(&text);
    return last;
}

void thread_at_end(void (*function)(void *))
{
    static pthread_key_t key;
    static bool created;
    if (!created && NEXT_IF_KNOWN(pthread_key_create))
        created = NEXT(pthread_key_create)(&key, function) == 0;
    if (created)
        NEXT(pthread_setspecific)(key, &key);
}
