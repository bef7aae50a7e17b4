/* What the files of the sampler in the host share. docs/sampler.md explains the design. */
#pragma once

#include "os/next.h"
#include "outbox.h"

#include <signal.h>

/* The second is clear of those that libcs and most programs take from the bottom, and the JVM, valgrind and
 * qemu-user from the top. */
enum { FIRST_SIGNAL = SIGURG, SECOND_SIGNAL = 56 };

/* A set of signals as the kernel keeps it, which is also how a sigset_t starts. */
static inline uint64_t signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

static inline uint64_t signal_bits(const sigset_t *set)
{
    uint64_t bits;
    __builtin_memcpy(&bits, set, sizeof bits);
    return bits;
}

static inline void signal_set_bits(sigset_t *set, uint64_t bits)
{
    __builtin_memcpy(set, &bits, sizeof bits);
}

static inline bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* The kernel calls each handler with all three arguments. */
typedef void signal_handler(int signal, siginfo_t *info, void *context);

/* sampler.c. Whether this process is being recorded, by either sampler. The first call finds out. */
bool sampler_start(void);

/* A walker has become active, so all threads must sample themselves from now on. Not for a signal handler. */
void sampler_follow_walker(void);
bool sampler_has_walker(void);

/* Whether a thread that starts now should sample itself. If so, the handler is installed. */
bool sampler_wants_thread(bool is_first);
void sampler_note_sample(void);

/* The host is about to install this seccomp filter. */
struct filter;
void sampler_before_filter(const struct filter *filter);

/* capture.c. In the handler: sends a sample that stands for `weight` of CPU time. */
void capture_sample(const ucontext_t *context, uint32_t tid, uint64_t now, uint64_t weight);
uint64_t capture_stack_pointer(const ucontext_t *context);

/* action.c. Installs the handler, unless that was tried before. Returns whether it is there. */
bool action_install(void);
bool action_is_installed(void);

/* Has the kernel discard the timers' signals, on all threads at once. */
void action_withdraw(void);

/* The signal that timers should use now. */
int action_signal(void);
bool action_is_shared(int signal);

/* What sigaction does once the handler is installed. */
int action_change(int signal, const struct sigaction *wanted, struct sigaction *old);

/* onstack.c. The same for signals that are not the timers', and for the handlers that came before ours. */
int onstack_change_action(int signal, const struct sigaction *wanted, struct sigaction *old);
void onstack_wrap_installed(void);

/* The host's handler, for one that the kernel has reported. */
sighandler_t onstack_unwrap(int signal, sighandler_t handler);

/* timer.c, for the calling thread. Starts its timer, unless it has one. `blocks` says that the host believes
 * action_signal() to be blocked here, whatever the real mask says. Here and below, `restored` is the mask
 * that a signal handler will return to, or NULL outside one. */
void timer_begin(bool blocks, sigset_t *restored);
void timer_end(void);

/* In a fork child, which inherits no timer. */
void timer_forked(void);

/* Moves the timer to action_signal() if it uses another. */
void timer_follow(sigset_t *restored);

/* Whether the host believes that `signal` is blocked, while it is open for the timer. */
bool timer_hides_block(int signal);

/* Whether a timer of ours sent this, and what to do in the handler if so. */
bool timer_sent(const siginfo_t *info);
signal_handler timer_expired;

/* What sigprocmask and pthread_sigmask do, through libc's `next`. */
int timer_change_mask(int (*next)(int, const sigset_t *, sigset_t *), int how, const sigset_t *set,
                      sigset_t *old);

/* clocks.c. Signals thread `tid` after `first` of its time in user mode, and then each `period`, at
 * the next tick. Returns the timer's id, or a negative errno value. */
int tick_timer_start(uint32_t tid, int signal, uint64_t first, uint64_t period);
bool tick_timer_sent(const siginfo_t *info);

/* The same, once and at the first chance. The second returns whether `info` is from such a timer. */
void call_timer_start(uint32_t tid, int signal);
bool call_timer_end(const siginfo_t *info);

/* Signals the calling thread at any rate, by a perf event. A zeroed one is stopped. */
struct fine_timer {
    void *page;
    int labels[2]; /* what the signals of the last two events carry, plus 1: a signal may outlast its event */
};

bool fine_timer_start(struct fine_timer *timer, uint32_t tid, uint64_t period, bool once);
void fine_timer_stop(struct fine_timer *timer);
bool fine_timer_sent(const struct fine_timer *timer, const siginfo_t *info);

/* schedule.c. The clocks of one thread, which alone calls these, with all signals blocked. */
struct schedule {
    int signal;     /* 0 while it is stopped */
    int tick_timer; /* its id plus 1, or 0 */
    struct fine_timer fine;
    uint32_t tid;
    uint64_t samples;
    uint64_t second_try; /* before the first sample: the CPU time from which on it is late */
};

bool schedule_start(struct schedule *schedule, int signal);
void schedule_stop(struct schedule *schedule);
/* In a fork child, which inherits no clock. */
void schedule_forget(struct schedule *schedule);

/* At each of its signals. Returns the CPU time that a sample now stands for, which may be 0. */
uint64_t schedule_advance(struct schedule *schedule, bool *goes_on);

/* altstack.c. Memory for a thread's signal stack, or NULL. Its start is free for any use until
 * altstack_begin. */
void *altstack_map(void);
void altstack_unmap(void *memory);

/* The calling thread takes over `memory`, and lets go of it. In a signal handler, `context` is its context.
 */
void altstack_begin(void *memory, ucontext_t *context);
void altstack_end(void);
bool altstack_is_ours(void);

/* What sigaltstack does, through libc's `next`. */
int altstack_change(int (*next)(const stack_t *, stack_t *), const stack_t *wanted, stack_t *old);

/* Calls a handler of the host's on the signal stack that the host believes in. */
void altstack_run_handler(signal_handler *handler, int signal, siginfo_t *info, ucontext_t *context);

/* The host unblocks signals. Returns whether that is to undo the mask of such a handler, which will not
 * return, and a sample is safe from here on. */
bool altstack_handler_leaves(void);

/* Calls ours on our stack, wherever the kernel has put its frame. */
void altstack_run_ours(signal_handler *handler, int signal, siginfo_t *info, ucontext_t *context);

/* thread.c. What a new thread needs. It travels in that thread's signal stack, so nothing is allocated. */
struct launch {
    union {
        void *(*posix)(void *);
        int (*c11)(void *);
    };
    void *argument;
    bool blocks;
};

/* NULL unless the process is being recorded. If it cannot be created, altstack_unmap frees the result.
 */
struct launch *thread_prepare(void *argument);
void *thread_run_posix(void *launch);
int thread_run_c11(void *launch);

/* The calling thread runs on the stack that the kernel made. */
void thread_mark_first(void);

/* Starts sampling the calling thread, unless it is sampled. */
void thread_adopt(void);

/* Has each other thread do that as soon as it runs. The handler passes such a signal to the second. */
void thread_call_others(void);
bool thread_answer_call(const siginfo_t *info, ucontext_t *context);

/* An address above all frames of the calling thread's own stack. */
uint64_t thread_stack_top(void);
