/* The two ways to have the kernel signal a thread as it uses CPU time. Both come due only at an interrupt
 * of user code, so their signals never end a system call with EINTR. */
#include "sampler.h"

#include "os/filter.h"
#include "os/sys.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

/* The kernel's number for a thread's time in user mode. */
static int user_clock(uint32_t tid)
{
    enum { CPUCLOCK_VIRT = 1, CPUCLOCK_PERTHREAD = 4, CPUCLOCK_BITS = 3 };
    return (int)(~tid << CPUCLOCK_BITS | CPUCLOCK_PERTHREAD | CPUCLOCK_VIRT);
}

static struct timespec to_timespec(uint64_t duration)
{
    return (struct timespec){duration / SECOND, duration % SECOND};
}

/* Signals carry the address of one of these. */
static char tick_label, call_label;

static int start(uint32_t tid, int signal, void *label, uint64_t first, uint64_t period)
{
    /* The kernel's layout: libcs differ in what they call the thread's member. */
    struct {
        void *value;
        int signal, notify, tid, padding[11];
    } event = {label, signal, SIGEV_THREAD_ID, (int)tid, {0}};
    struct itimerspec times = {to_timespec(period), to_timespec(first)};
    int id = 0;
    long error = sys(SYS_timer_create, user_clock(tid), &event, &id);
    if (!error && (error = sys(SYS_timer_settime, id, 0, &times, NULL)))
        sys(SYS_timer_delete, id);
    return error ? (int)error : id;
}

int tick_timer_start(uint32_t tid, int signal, uint64_t first, uint64_t period)
{
    return start(tid, signal, &tick_label, first, period);
}

bool tick_timer_sent(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_ptr == &tick_label;
}

void call_timer_start(uint32_t tid, int signal)
{
    start(tid, signal, &call_label, 1, 0);
}

bool call_timer_end(const siginfo_t *info)
{
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &call_label)
        return false;
    sys(SYS_timer_delete, info->si_timerid);
    return true;
}

/* Few filters allow the call, and the host may have installed one that our hooks did not see. */
static bool may_open_event(void)
{
    return filter_inherited() ? outbox_has_tried_filters() : !sys(SYS_prctl, PR_GET_SECCOMP);
}

/* A mapping keeps the event alive, so the descriptor can go. Neither a fork nor an exec passes it on. Only
 * FIRST_SIGNAL will do: when a signal that queues finds the queue full, the kernel sends a fatal SIGIO. */
bool fine_timer_start(struct fine_timer *timer, uint32_t tid, uint64_t period, bool once)
{
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_CPU_CLOCK,
                                         .sample_period = period,
                                         .disabled = once,
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1};
    if (!may_open_event())
        return false;
    long descriptor = sys(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0)
        return false;
    size_t size = sys_page_size();
    long page = sys(SYS_mmap, sys_place(size), size, PROT_READ, MAP_SHARED, descriptor, 0);
    *timer = (struct fine_timer){page < 0 ? NULL : (void *)page, {(int)descriptor + 1, timer->labels[0]}};
    struct f_owner_ex owner = {F_OWNER_TID, (pid_t)tid};
    if (page < 0 || sys(SYS_fcntl, descriptor, F_SETOWN_EX, &owner) ||
        sys(SYS_fcntl, descriptor, F_SETSIG, FIRST_SIGNAL) || sys(SYS_fcntl, descriptor, F_SETFL, O_ASYNC) ||
        (once && sys(SYS_ioctl, descriptor, PERF_EVENT_IOC_REFRESH, 1)))
        fine_timer_stop(timer);
    sys(SYS_close, descriptor);
    return timer->page;
}

void fine_timer_stop(struct fine_timer *timer)
{
    if (timer->page)
        sys_unmap(timer->page, sys_page_size());
    timer->page = NULL;
}

bool fine_timer_sent(const struct fine_timer *timer, const siginfo_t *info)
{
    return info->si_signo == FIRST_SIGNAL && (info->si_code == POLL_IN || info->si_code == POLL_HUP) &&
           (info->si_fd + 1 == timer->labels[0] || info->si_fd + 1 == timer->labels[1]);
}
