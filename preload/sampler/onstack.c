/* The host's handlers that ask for a signal stack. The kernel knows only ours, so each is wrapped. */
#include "sampler.h"

#include <errno.h>

enum { LAST_SIGNAL = 64 };

static struct {
    signal_handler *_Atomic handler;
    uint64_t added_to_mask;
} wrapped[LAST_SIGNAL + 1];

DECLARE_NEXT(sigaction);

static void run_wrapped(int signal, siginfo_t *info, void *context)
{
    altstack_run_handler(wrapped[signal].handler, signal, info, context);
}

sighandler_t onstack_unwrap(int signal, sighandler_t handler)
{
    return (void *)handler == (void *)run_wrapped ? (sighandler_t)(void *)wrapped[signal].handler : handler;
}

static bool needs_wrapping(const struct sigaction *action)
{
    return action->sa_flags & SA_ONSTACK && has_handler(action) && action->sa_sigaction != run_wrapped;
}

int onstack_change_action(int signal, const struct sigaction *wanted, struct sigaction *old)
{
    if (signal < 1 || signal > LAST_SIGNAL)
        return NEXT(sigaction)(signal, wanted, old);
    signal_handler *old_handler = wrapped[signal].handler;
    struct sigaction wrapper;
    uint64_t added = 0;
    if (wanted && needs_wrapping(wanted)) {
        /* A signal stack may have room for only one frame, so no sample interrupts a handler on one. */
        added = (signal_bit(action_signal()) | signal_bit(SECOND_SIGNAL)) & ~signal_bits(&wanted->sa_mask);
        wrapped[signal].handler = wanted->sa_sigaction;
        wrapper = *wanted;
        wrapper.sa_sigaction = run_wrapped;
        signal_set_bits(&wrapper.sa_mask, signal_bits(&wanted->sa_mask) | added);
        wanted = &wrapper;
    }
    if (NEXT(sigaction)(signal, wanted, old))
        return -1;
    if (old)
        signal_set_bits(&old->sa_mask, signal_bits(&old->sa_mask) & ~wrapped[signal].added_to_mask);
    if (old && old->sa_sigaction == run_wrapped)
        old->sa_sigaction = old_handler;
    if (wanted)
        wrapped[signal].added_to_mask = added;
    return 0;
}

void onstack_wrap_installed(void)
{
    int host_errno = errno;
    struct sigaction action;
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        if (signal != FIRST_SIGNAL && !NEXT(sigaction)(signal, NULL, &action) && needs_wrapping(&action))
            onstack_change_action(signal, &action, NULL);
    errno = host_errno;
}
