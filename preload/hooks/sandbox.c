/* Namespaces, seccomp, privileges and userfaultfd: where our thread or our calls would be in the way. */
#include "preload/hooks/sandbox.h"

#include "os/filter.h"
#include "os/log.h"
#include "os/next.h"
#include "os/sys.h"
#include "preload/engine/engine.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "preload/engine/recorder.h"
#include "preload/engine/worker.h"
#include "preload/sampler/sampler.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

/* Most of these calls refuse a process with two threads. */
static bool step_aside(struct confinement *confinement, unsigned long flags)
{
    enum { NEW_TIME_NAMESPACE = 0x80 };
    if (flags & NEW_TIME_NAMESPACE)
        recorder_expect_new_clock();
    /* After a new pid namespace no thread can start, so ours stays if it may. */
    const unsigned long single = CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM;
    bool stays = (flags & CLONE_NEWPID) &&
                 !(flags & (confinement->number == SYS_setns ? ~(unsigned long)CLONE_NEWPID : single));
    return confinement->stopped_worker = !stays && life_is_awake() && worker_stop();
}

/* Without these the worker could neither write, nor sleep, nor end. */
static const char *missing_call(const struct filter *filter)
{
    static const struct {
        short number;
        char name[16];
    } needed[] = {
        {SYS_futex, "futex"},     {SYS_pwrite64, "pwrite64"}, {SYS_fstat, "fstat"},
        {SYS_mmap, "mmap"},       {SYS_getpid, "getpid"},     {SYS_rt_sigprocmask, "rt_sigprocmask"},
        {SYS_madvise, "madvise"}, {SYS_exit, "exit"},         {SYS_clock_gettime, "clock_gettime"}};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!filter_would_allow(filter, needed[i].number))
            return needed[i].name;
    return NULL;
}

/* `program` is 0 for strict mode. */
static bool obey_filter(struct confinement *confinement, uint64_t program)
{
    confinement->filter = filter_copy(program);
    sampler_before_filter(confinement->filter);
    const char *missing = missing_call(confinement->filter);
    bool awake = life_is_awake();
    if (missing) {
        log_warn_later("standing down: the host's seccomp filter forbids %s", missing);
        if (awake) /* otherwise it waits until there is code to be missed */
            log_catch_up();
        life_stand_down();
        confinement->stood_down = true;
    }
    filter_enforce(confinement->filter);
    /* The filter may apply to all threads at once, so the worker must be past any call checked before. */
    if (awake && !missing && worker_is_running())
        post_and_wait(&(struct event){.kind = EVENT_NOTHING}, NULL, POST_TIMEOUT);
    return true;
}

/* Privileges belong to a thread. glibc aborts if setuid then succeeds on one and fails on another. */
static bool changes_privileges(long option)
{
    return option == PR_SET_KEEPCAPS || option == PR_SET_SECUREBITS || option == PR_CAPBSET_DROP ||
           option == PR_SET_NO_NEW_PRIVS;
}

static void mirror(const struct confinement *confinement)
{
    struct mirrored_call call = {.number = confinement->number};
    memcpy(call.args, confinement->args, sizeof call.args);
    if (call.number == SYS_capset) {
        const struct __user_cap_header_struct *header = (const void *)call.args[0];
        size_t sets = header->version == _LINUX_CAPABILITY_VERSION_1 ? 1 : 2;
        memcpy(call.capabilities, (const void *)call.args[1], sets * sizeof(struct __user_cap_data_struct));
    }
    post_and_wait(&(struct event){.kind = EVENT_MIRROR, .size = sizeof call}, &call, POST_TIMEOUT);
}

bool sandbox_begin(struct confinement *confinement, long number, const long *args)
{
    *confinement = (struct confinement){.number = number, .args = args};
    int first = (int)args[0], second = (int)args[1];
    if (number == SYS_unshare || number == SYS_setns)
        return step_aside(confinement, (unsigned)(number == SYS_unshare ? first : second));
    /* Calls with no program, or with flags for strict mode, only probe the kernel. */
    if (number == SYS_seccomp &&
        (first == SECCOMP_SET_MODE_FILTER ? args[2] : first == SECCOMP_SET_MODE_STRICT && !second))
        return obey_filter(confinement, args[2]);
    if (number == SYS_prctl && first == PR_SET_SECCOMP &&
        (second == SECCOMP_MODE_FILTER ? args[2] : second == SECCOMP_MODE_STRICT))
        return obey_filter(confinement, second == SECCOMP_MODE_FILTER ? args[2] : 0);
    if (number == SYS_ioctl && (unsigned)second == (unsigned)UFFDIO_REGISTER && life_is_awake())
        post_and_wait(&(struct event){.kind = EVENT_GIVE_WAY}, NULL, POST_TIMEOUT);
    return confinement->mirrored = number == SYS_capset || (number == SYS_prctl && changes_privileges(first));
}

void sandbox_end(const struct confinement *confinement, long result)
{
    if (confinement->stopped_worker)
        engine_safe_moment();
    if (result == -1 && confinement->filter)
        filter_withdraw(confinement->filter);
    if (result == -1 && confinement->stood_down)
        life_resume();
    if (result != -1 && confinement->mirrored && worker_is_running() && life_is_awake())
        mirror(confinement);
}

#define CONFINED(number, call, ...)                                                                          \
    ({                                                                                                       \
        const long args_[5] = {__VA_ARGS__};                                                                 \
        struct confinement confinement_;                                                                     \
        bool noted_ = sandbox_begin(&confinement_, number, args_);                                           \
        int result_ = (call);                                                                                \
        if (noted_)                                                                                          \
            sandbox_end(&confinement_, result_);                                                             \
        result_;                                                                                             \
    })

int capset(cap_user_header_t header, cap_user_data_t data);

DECLARE_NEXT(capset);
DECLARE_NEXT(ioctl);
DECLARE_NEXT(prctl);
DECLARE_NEXT(setns);
DECLARE_NEXT(unshare);

HOOK int unshare(int flags)
{
    return CONFINED(SYS_unshare, NEXT(unshare)(flags), flags);
}

HOOK int setns(int fd, int kind)
{
    return CONFINED(SYS_setns, NEXT(setns)(fd, kind), fd, kind);
}

HOOK int capset(cap_user_header_t header, cap_user_data_t data)
{
    return CONFINED(SYS_capset, NEXT(capset)(header, data), (long)header, (long)data);
}

HOOK int prctl(int option, ...)
{
    va_list args;
    va_start(args, option);
    long a = va_arg(args, long), b = va_arg(args, long), c = va_arg(args, long), d = va_arg(args, long);
    va_end(args);
    return CONFINED(SYS_prctl, NEXT(prctl)(option, a, b, c, d), option, a, b, c, d);
}

#ifdef __GLIBC__
HOOK int ioctl(int fd, unsigned long request, ...)
#else
HOOK int ioctl(int fd, int request, ...)
#endif
{
    va_list args;
    va_start(args, request);
    void *argument = va_arg(args, void *);
    va_end(args);
    return CONFINED(SYS_ioctl, NEXT(ioctl)(fd, request, argument), fd, (long)request);
}
