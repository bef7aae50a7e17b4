/* PTRACE_INTERRUPT acts on a system call as a signal does. So where perf is allowed, the stop comes from an
 * event that counts only user mode, with a signal that does nothing should it ever be delivered. */
#include "cli/record/outside/stop.h"

#include "cli/probe.h"
#include "cli/record/perf_buffers.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

/* The event's timer also fires, to no effect, while the thread is in the kernel. Each time takes up to 20 us.
 */
#define ALARM_DELAY (150 * MICROSECOND)

#if defined(__x86_64__) || defined(__aarch64__)
typedef struct user_regs_struct machine_state;
#else
typedef uint64_t machine_state;
#endif

/* Only there can a tracer have the kernel repeat an interrupted call. */
#ifdef __x86_64__
enum { MAY_INTERRUPT = true };
#else
enum { MAY_INTERRUPT = false };
#endif

static int try_ptrace(void)
{
    return ptrace(PTRACE_CONT, getpid(), 0, 0) && errno != ESRCH ? -errno : 0;
}

const char *stop_obstacle(bool has_perf)
{
#ifdef SAMPLER_UNSUPPORTED
    return "this architecture has no sampler";
#endif
    if (!has_perf && !MAY_INTERRUPT)
        return "on this architecture a stop needs perf_event_open";
    if (!proc_shows_threads())
        return "/proc does not show what threads do";
    return probe(try_ptrace) ? "a seccomp filter denies ptrace" : NULL;
}

/* One that is ignored by default, and that the thread takes. Best is one that it has no handler for. */
static int choose_signal(const struct task_stat *stat)
{
    static const int harmless[] = {SIGURG, SIGWINCH};
    const uint32_t unfit[] = {stat->blocked | stat->caught, stat->blocked};
    for (size_t i = 0; i < COUNT_OF(unfit); i++)
        for (size_t k = 0; k < COUNT_OF(harmless); k++)
            if (!(unfit[i] >> (harmless[k] - 1) & 1))
                return harmless[k];
    return 0;
}

void stop_alarm_cancel(const struct stop_alarm *alarm)
{
    if (alarm->descriptor >= 0)
        ioctl(alarm->descriptor, PERF_EVENT_IOC_DISABLE, 0);
}

void stop_alarm_close(struct stop_alarm *alarm)
{
    if (alarm->descriptor >= 0)
        close(alarm->descriptor);
    *alarm = (struct stop_alarm){.descriptor = -1};
}

static int prepare_alarm(struct stop_alarm *alarm, uint32_t tid, int signal)
{
    if (alarm->signal == signal)
        return 0;
    stop_alarm_close(alarm);
    if (!signal)
        return 0;
    struct perf_event_attr clock = {.config = PERF_COUNT_SW_CPU_CLOCK, .sample_period = ALARM_DELAY};
    int event = perf_open_event(clock, (pid_t)tid, -1);
    if (event < 0)
        return event;
    *alarm = (struct stop_alarm){event, signal};
    if (!fcntl(event, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, (pid_t)tid}) &&
        !fcntl(event, F_SETSIG, signal) && !fcntl(event, F_SETFL, O_ASYNC))
        return 0;
    int error = -errno;
    stop_alarm_close(alarm);
    return error;
}

int stop_request(uint32_t tid, const struct task_stat *stat, bool has_perf, struct stop_alarm *alarm)
{
    int error = prepare_alarm(alarm, tid, has_perf ? choose_signal(stat) : 0);
    if (error || (!alarm->signal && !MAY_INTERRUPT))
        return error ?: -ENOTSUP;
    if (ptrace(PTRACE_SEIZE, tid, 0, 0))
        return -errno;
    /* Either fails only for a thread that has ended, which stop_next will tell. */
    if (alarm->signal)
        ioctl(alarm->descriptor, PERF_EVENT_IOC_REFRESH, 1);
    else
        ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    return 0;
}

/* Taking the news of a stop would also take its signal, which the thread must keep if we are killed. */
bool stop_next(struct thread_stop *stop)
{
    const int ours = __WALL | __WNOTHREAD | WNOHANG;
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, ours | WSTOPPED | WEXITED | WNOWAIT) || !info.si_pid)
        return false;
    *stop = (struct thread_stop){info.si_pid, info.si_code != CLD_TRAPPED, info.si_status};
    /* That hands its end on to its parent. */
    if (stop->has_ended)
        waitid(P_PID, stop->tid, &info, ours | WEXITED);
    return true;
}

static bool is_signal(const struct thread_stop *stop)
{
    return stop->status >> 8 != PTRACE_EVENT_STOP;
}

static bool is_alarm(const struct thread_stop *stop, const struct stop_alarm *alarm)
{
    siginfo_t info;
    return stop->status == alarm->signal && !ptrace(PTRACE_GETSIGINFO, stop->tid, 0, &info) &&
           (info.si_code == POLL_HUP || info.si_code == POLL_IN) && info.si_fd == alarm->descriptor;
}

static bool read_state(uint32_t tid, machine_state *state)
{
    struct iovec room = {state, sizeof *state};
    return !ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &room) && room.iov_len == sizeof *state;
}

bool stop_read(const struct thread_stop *stop, const struct stop_alarm *alarm, uint64_t *registers,
               uint64_t *self)
{
    machine_state state;
    bool is_requested =
        alarm->signal ? is_alarm(stop, alarm) : !is_signal(stop) && (stop->status & 0xff) == SIGTRAP;
    if (stop->has_ended || !is_requested || !read_state(stop->tid, &state))
        return false;
#if defined(__x86_64__)
    const uint64_t by_dwarf_number[REGISTER_COUNT] = {
        state.rax, state.rdx, state.rcx, state.rbx, state.rsi, state.rdi, state.rbp, state.rsp, state.r8,
        state.r9,  state.r10, state.r11, state.r12, state.r13, state.r14, state.r15, state.rip};
    memcpy(registers, by_dwarf_number, sizeof by_dwarf_number);
    *self = state.fs_base;
    return (long)state.orig_rax == NO_SYSTEM_CALL;
#else
    (void)self;
    memcpy(registers, &state, MIN(sizeof state, REGISTER_COUNT * sizeof *registers));
    return true;
#endif
}

/* A stop, or a signal that only a traced thread gets, makes calls such as epoll_wait fail. With this result
 * the kernel repeats the call, unless a handler runs. A close has had its effect by then. */
static void undo_interruption(uint32_t tid)
{
#ifdef __x86_64__
    enum { ERESTARTNOHAND = 514 };
    machine_state state;
    if (read_state(tid, &state) && (long)state.rax == -EINTR && (long)state.orig_rax >= 0 &&
        state.orig_rax != SYS_close)
        ptrace(PTRACE_POKEUSER, tid, offsetof(machine_state, rax), (long)-ERESTARTNOHAND);
#else
    (void)tid;
#endif
}

void stop_release(const struct thread_stop *stop, const struct stop_alarm *alarm)
{
    if (stop->has_ended)
        return;
    undo_interruption(stop->tid);
    long signal = is_signal(stop) && !is_alarm(stop, alarm) ? stop->status : 0;
    ptrace(PTRACE_DETACH, stop->tid, 0, signal);
}
