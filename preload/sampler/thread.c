/* The start of sampling in a thread, new or already running, and its end. */
#include "sampler.h"

#include "os/sys.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* Covers libc's frames above a thread's first function. */
enum { ENTRY_FRAMES_SIZE = 1024 };

/* glibc keeps the values of this many keys in the thread itself, and allocates for the others. */
enum { INLINE_KEYS = 32 };

static THREAD_LOCAL uint64_t stack_top;
static pthread_key_t end_key;
static bool have_key;

DECLARE_NEXT(pthread_key_create);
DECLARE_NEXT(pthread_setspecific);

uint64_t thread_stack_top(void)
{
    /* Each libc puts a thread's variables just above its stack. */
    return stack_top ?: (uint64_t)&stack_top;
}

void thread_mark_first(void)
{
    /* The kernel puts these bytes above the main thread's frames. */
    if (sys(SYS_gettid) == outbox_own_pid())
        stack_top = getauxval(AT_RANDOM);
}

static void end_thread(void *unused)
{
    (void)unused;
    uint64_t mask = sys_block_signals();
    timer_end();
    sys_restore_signals(mask);
    altstack_end();
}

/* Before glibc 2.34 the threads library may come late, or never. The process has one thread until then. */
static bool make_key(void)
{
    if (!have_key && NEXT(pthread_key_create))
        have_key = !NEXT(pthread_key_create)(&end_key, end_thread);
    return have_key;
}

/* `altstack` is NULL for a thread that has ours. In a signal handler, `context` is its context. */
static void begin_thread(void *altstack, bool blocks, ucontext_t *context)
{
    int host_errno = errno;
    /* A call may come at any moment, and do the same. */
    uint64_t mask = sys_block_signals();
    if (altstack && altstack_is_ours()) {
        altstack_unmap(altstack);
    } else if (altstack) {
        if (have_key)
            NEXT(pthread_setspecific)(end_key, altstack);
        altstack_begin(altstack, context);
    }
    sys_restore_signals(mask);
    timer_begin(blocks, context ? &context->uc_sigmask : NULL);
    errno = host_errno;
}

static void adopt(ucontext_t *context)
{
    void *altstack = altstack_is_ours() ? NULL : altstack_map();
    if (altstack || altstack_is_ours())
        begin_thread(altstack, false, context);
    else
        outbox_count_drops(DROP_THREAD, 1);
}

void thread_adopt(void)
{
    make_key();
    adopt(NULL);
}

static void read_task_file(int tasks, const char *task, const char *file, char *text, size_t room)
{
    char path[48];
    memcpy(mempcpy(path, task, strnlen(task, sizeof path / 2)), file, strlen(file) + 1);
    long descriptor = sys(SYS_openat, tasks, path, O_RDONLY | O_CLOEXEC);
    long size = descriptor < 0 ? 0 : sys(SYS_read, descriptor, text, room - 1);
    text[MAX(size, 0)] = '\0';
    if (descriptor >= 0)
        sys(SYS_close, descriptor);
}

/* A thread that blocks the signal could take our call for the host's. One in sigwait shows it as open. */
static bool is_open_to_call(int tasks, const char *task)
{
    char text[2048];
    read_task_file(tasks, task, "/syscall", text, sizeof text);
    if (strtol(text, NULL, 10) == SYS_rt_sigtimedwait)
        return false;
    read_task_file(tasks, task, "/status", text, sizeof text);
    const char *blocked = strstr(text, "\nSigBlk:");
    return blocked && !(strtoull(blocked + strlen("\nSigBlk:"), NULL, 16) & signal_bit(action_signal()));
}

void thread_call_others(void)
{
    long tasks = have_key && end_key < INLINE_KEYS
                     ? sys(SYS_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                     : -1;
    if (tasks < 0)
        return;
    _Alignas(struct dirent) char entries[1024];
    for (long size; (size = sys(SYS_getdents64, tasks, entries, sizeof entries)) > 0;)
        for (long at = 0; at < size; at += ((const struct dirent *)(entries + at))->d_reclen) {
            const char *name = entries + at + offsetof(struct dirent, d_name);
            long tid = strtol(name, NULL, 10);
            if (tid > 0 && tid != sys(SYS_gettid) && is_open_to_call((int)tasks, name))
                call_timer_start(tid, action_signal());
        }
    sys(SYS_close, tasks);
}

bool thread_answer_call(const siginfo_t *info, ucontext_t *context)
{
    if (!call_timer_end(info))
        return false;
    adopt(context);
    return true;
}

/* Not inlined, so that its callers end in a tail call and show in no stack. */
__attribute__((noinline)) static void enter(struct launch *launch)
{
    stack_top = (uint64_t)__builtin_frame_address(0) + ENTRY_FRAMES_SIZE;
    /* Only now, as a walker may have come while the thread was starting, deaf to a call. */
    if (sampler_wants_thread(false))
        begin_thread(launch, launch->blocks, NULL);
    else
        altstack_unmap(launch);
}

void *thread_run_posix(void *launch)
{
    struct launch copy = *(struct launch *)launch;
    enter(launch);
    return copy.posix(copy.argument);
}

int thread_run_c11(void *launch)
{
    struct launch copy = *(struct launch *)launch;
    enter(launch);
    return copy.c11(copy.argument);
}

/* Another library's constructor may come before ours. */
struct launch *thread_prepare(void *argument)
{
    if (!sampler_start())
        return NULL;
    struct launch *launch = make_key() ? altstack_map() : NULL;
    if (!launch) {
        outbox_count_drops(DROP_THREAD, 1);
        return NULL;
    }
    timer_follow(NULL);
    launch->argument = argument;
    launch->blocks = timer_hides_block(action_signal());
    return launch;
}
