/* The timers' signal: its handler, and how it is shared with the host.
 * SIGURG does nothing by default, so a host that resets its handlers behind libc's back survives it.
 * But two pending SIGURGs merge into one, so for a host that uses it we move to a signal that queues. */
#include "sampler.h"

#include "os/sys.h"

#include <stdatomic.h>

/* What the host believes is installed. */
static struct sigaction first_action, second_action;
static _Atomic int timer_signal;

DECLARE_NEXT(sigaction);

int action_signal(void)
{
    return timer_signal;
}

static struct sigaction *host_action(int signal)
{
    if (signal == FIRST_SIGNAL && timer_signal)
        return &first_action;
    return signal == SECOND_SIGNAL && timer_signal == SECOND_SIGNAL ? &second_action : NULL;
}

static void on_signal(int signal, siginfo_t *info, void *context);

/* Once SIGURG is the host's, it arrives just as the host asked; we only filter out the last of ours. */
static int install(int signal)
{
    struct sigaction action = {.sa_flags = SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    if (signal == FIRST_SIGNAL && has_handler(&first_action))
        action = first_action;
    else if (signal == SECOND_SIGNAL && has_handler(&second_action))
        action.sa_flags = SA_ONSTACK | (second_action.sa_flags & SA_RESTART);
    action.sa_sigaction = on_signal;
    action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
    return NEXT(sigaction)(signal, &action, NULL);
}

/* Each thread follows at its next sample or change of mask. */
static void move_to_second_signal(void)
{
    static atomic_flag moving = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&moving) && !NEXT(sigaction)(SECOND_SIGNAL, NULL, &second_action) &&
        !install(SECOND_SIGNAL))
        timer_signal = SECOND_SIGNAL;
}

bool action_install(void)
{
    static atomic_flag tried = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&tried))
        return timer_signal;
    if (NEXT(sigaction)(FIRST_SIGNAL, NULL, &first_action) || install(FIRST_SIGNAL))
        return false;
    timer_signal = FIRST_SIGNAL;
    onstack_wrap_installed();
    if (has_handler(&first_action))
        move_to_second_signal();
    return true;
}

/* A host with a handler of its own must be able to return from it, and so can we. */
void action_withdraw(void)
{
    if (timer_signal && !has_handler(&first_action))
        NEXT(sigaction)(FIRST_SIGNAL, &first_action, NULL);
    if (timer_signal == SECOND_SIGNAL && !has_handler(&second_action))
        NEXT(sigaction)(SECOND_SIGNAL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

static void send_again(int signal, siginfo_t *info)
{
    if (info->si_code == SI_TKILL)
        sys(SYS_tgkill, sys(SYS_getpid), sys(SYS_gettid), signal);
    else if (sys(SYS_rt_sigqueueinfo, sys(SYS_getpid), signal, info))
        sys(SYS_kill, sys(SYS_getpid), signal);
}

/* The host has the signal blocked, so it must stay pending: block it after all, and send it again. */
static void defer(int signal, siginfo_t *info, ucontext_t *context)
{
    move_to_second_signal();
    timer_follow(&context->uc_sigmask);
    if (timer_hides_block(signal)) {
        timer_end();
        outbox_count_drops(DROP_THREAD, 1);
    }
    uint64_t bit = signal_bit(signal);
    signal_set_bits(&context->uc_sigmask, signal_bits(&context->uc_sigmask) | bit);
    sys(SYS_rt_sigprocmask, SIG_BLOCK, &bit, NULL, sizeof bit);
    send_again(signal, info);
}

/* Does what the kernel would have done with the host's action. */
static void deliver(int signal, siginfo_t *info, ucontext_t *context)
{
    struct sigaction *kept = signal == FIRST_SIGNAL ? &first_action : &second_action, action = *kept;
    if (action.sa_handler == SIG_DFL && signal == SECOND_SIGNAL) {
        NEXT(sigaction)(signal, &action, NULL);
        send_again(signal, info);
    }
    if (!has_handler(&action))
        return;
    if (action.sa_flags & SA_RESETHAND)
        kept->sa_handler = SIG_DFL;
    if (signal == SECOND_SIGNAL) {
        uint64_t mask = signal_bits(&context->uc_sigmask) | signal_bits(&action.sa_mask) |
                        (action.sa_flags & SA_NODEFER ? 0 : signal_bit(signal));
        sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    }
    if (action.sa_flags & SA_ONSTACK)
        altstack_run_handler(action.sa_sigaction, signal, info, context);
    else
        action.sa_sigaction(signal, info, context);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    if (thread_answer_call(info, context))
        return;
    if (!timer_sent(info))
        (timer_hides_block(signal) ? defer : deliver)(signal, info, context);
    else
        altstack_run_ours(timer_expired, signal, info, context);
}

static int change_shared_action(int signal, const struct sigaction *wanted, struct sigaction *old)
{
    struct sigaction *kept = host_action(signal), was = *kept;
    if (wanted) {
        if (has_handler(wanted))
            move_to_second_signal();
        timer_follow(NULL);
        *kept = *wanted;
        if (install(signal)) {
            *kept = was;
            return -1;
        }
    }
    if (old)
        *old = was;
    return 0;
}

/* A child of vfork has no timer, and shares our memory with a parent whose actions must not change. */
bool action_is_installed(void)
{
    return timer_signal && sys(SYS_getpid) == outbox_own_pid();
}

bool action_is_shared(int signal)
{
    return host_action(signal) && action_is_installed();
}

int action_change(int signal, const struct sigaction *wanted, struct sigaction *old)
{
    return (host_action(signal) ? change_shared_action : onstack_change_action)(signal, wanted, old);
}
