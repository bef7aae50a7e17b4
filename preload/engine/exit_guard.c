/* The host's handlers come back only when a signal shows that they are still needed: a fault may be a
 * runtime's daily business, and a later destructor may wait for the thread that has it. */
#include "preload/engine/exit_guard.h"

#include "os/filter.h"
#include "os/next.h"
#include "os/sys.h"

#include <signal.h>
#include <stdatomic.h>

/* For the rest of the exit, which takes a millisecond on an idle machine. */
#define GRACE (2 * SECOND)
#define NAP (50 * MILLISECOND)

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction host_actions[COUNT_OF(fatal_signals)];
static _Atomic long exiting_pid, exiting_tid;
static _Atomic uint64_t hold_until;

DECLARE_NEXT(sigaction);

static void hold_thread(int signal, siginfo_t *info, void *context)
{
    (void)context;
    static const _Atomic uint32_t never_woken;
    long pid = sys(SYS_getpid), tid = sys(SYS_gettid);
    while (pid == exiting_pid && tid != exiting_tid && sys_now() < hold_until)
        sys_wait(&never_woken, 0, sys_now() + NAP);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (fatal_signals[i] == signal)
            NEXT(sigaction)(signal, &host_actions[i], NULL);
    /* A fault comes again by itself. */
    if (info->si_code <= SI_USER)
        sys(SYS_tgkill, pid, tid, signal);
}

void exit_guard_begin(void)
{
    if (!filter_allows(SYS_rt_sigaction) || !filter_allows(SYS_rt_sigreturn) ||
        atomic_exchange(&exiting_pid, sys(SYS_getpid)))
        return;
    exiting_tid = sys(SYS_gettid);
    hold_until = NEVER;
    struct sigaction action = {.sa_sigaction = hold_thread, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        NEXT(sigaction)(fatal_signals[i], &action, &host_actions[i]);
}

void exit_guard_end(void)
{
    hold_until = sys_now() + GRACE;
}
