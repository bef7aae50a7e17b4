/* The hooks that hide the sampler's signal, handler and signal stack from the host. */
#include "preload/sampler/sampler.h"

DECLARE_NEXT(pthread_sigmask);
DECLARE_NEXT(sigaction);
DECLARE_NEXT(sigaltstack);
DECLARE_NEXT(signal);
DECLARE_NEXT(sigprocmask);

HOOK int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return timer_change_mask(NEXT(pthread_sigmask), how, set, old);
}

HOOK int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return timer_change_mask(NEXT(sigprocmask), how, set, old);
}

HOOK int sigaltstack(const stack_t *wanted, stack_t *old)
{
    return altstack_change(NEXT(sigaltstack), wanted, old);
}

HOOK int sigaction(int signal, const struct sigaction *wanted, struct sigaction *old)
{
    if (action_is_installed())
        return action_change(signal, wanted, old);
    int result = NEXT(sigaction)(signal, wanted, old);
    if (!result && old)
        old->sa_handler = onstack_unwrap(signal, old->sa_handler);
    return result;
}

static sighandler_t change_handler(sighandler_t (*next)(int, sighandler_t), int signal, sighandler_t handler,
                                   int flags)
{
    if (!action_is_shared(signal))
        return onstack_unwrap(signal, next(signal, handler));
    struct sigaction wanted = {.sa_handler = handler, .sa_flags = flags}, old;
    return action_change(signal, &wanted, &old) ? SIG_ERR : old.sa_handler;
}

HOOK sighandler_t signal(int number, sighandler_t handler)
{
    return change_handler(NEXT(signal), number, handler, SA_RESTART);
}

#ifdef __GLIBC__
DECLARE_NEXT(__sysv_signal);

/* What signal() is in a program built for strict ISO C. */
HOOK sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return change_handler(NEXT(__sysv_signal), number, handler, SA_RESETHAND | SA_NODEFER);
}
#endif
