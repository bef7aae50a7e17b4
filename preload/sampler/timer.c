/* Each thread's CPU-time timer, and the signal mask hooks that keep its signal open while the host sees
 * the mask that it asked for. */
#include "sampler.h"

#include "hash.h"
#include "os/sys.h"

#include <stdatomic.h>
#include <time.h>

/* The kernel's number for "the calling thread's time in user mode". Such a timer comes due only at a tick
 * that interrupted user code, so its signal never ends a system call with EINTR. */
enum { THREAD_USER_CLOCK = -3 };

static THREAD_LOCAL struct {
    int id;
    int signal; /* 0 while there is no timer */
    bool host_blocks;
} timer;

DECLARE_NEXT(pthread_sigmask);
DECLARE_NEXT(sigprocmask);

static struct timespec to_timespec(uint64_t duration)
{
    return (struct timespec){duration / SECOND, duration % SECOND};
}

static bool start_timer(int signal)
{
    /* The kernel's layout: libcs differ in what they call the thread's member. */
    struct {
        void *value;
        int signal, notify, tid, padding[11];
    } event = {&outbox, signal, SIGEV_THREAD_ID, sys(SYS_gettid), {0}};
    if (sys(SYS_timer_create, THREAD_USER_CLOCK, &event, &timer.id))
        return false;

    /* With a random phase, a thread that lives for less than a period has its fair chance. */
    uint64_t now = sys_now(), phase = 1 + hash_bytes(&now, sizeof now) % outbox->period;
    struct itimerspec times = {to_timespec(outbox->period), to_timespec(phase)};
    timer.signal = signal;
    if (sys(SYS_timer_settime, timer.id, 0, &times, NULL))
        timer_end();
    return timer.signal;
}

void timer_end(void)
{
    if (timer.signal && sys(SYS_getpid) == outbox_pid())
        sys(SYS_timer_delete, timer.id);
    timer.signal = 0;
}

/* Blocks all signals, or sets the mask, and returns the mask that was. */
static uint64_t swap_mask(uint64_t mask)
{
    uint64_t old = 0;
    sys_raw(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, (long)&old, sizeof mask, 0, 0);
    return old;
}

/* Takes the mask that the host believes in, and returns the one to use. */
static uint64_t start_under(uint64_t mask)
{
    int signal = action_signal();
    if (!start_timer(signal)) {
        outbox_count_drops(DROP_THREAD, 1);
        return mask;
    }
    timer.host_blocks = mask & signal_bit(signal);
    return mask & ~signal_bit(signal);
}

void timer_begin(bool blocks)
{
    swap_mask(start_under(swap_mask(UINT64_MAX) | (blocks ? signal_bit(action_signal()) : 0)));
    if (timer.signal)
        atomic_fetch_add_explicit(&outbox->threads, 1, memory_order_relaxed);
}

static uint64_t hidden_blocks(void)
{
    return timer.signal && timer.host_blocks ? signal_bit(timer.signal) : 0;
}

void timer_retire(sigset_t *restored)
{
    signal_set_bits(restored, signal_bits(restored) | hidden_blocks());
    timer_end();
}

void timer_forked(void)
{
    if (!timer.signal)
        return;
    uint64_t mask = swap_mask(UINT64_MAX) | hidden_blocks();
    timer.signal = 0;
    swap_mask(start_under(mask));
}

void timer_follow(sigset_t *restored)
{
    if (!timer.signal || timer.signal == action_signal() || sys(SYS_getpid) != outbox_pid())
        return;
    uint64_t current = swap_mask(UINT64_MAX), hidden = hidden_blocks();
    timer_end();
    if (restored)
        signal_set_bits(restored, start_under(signal_bits(restored) | hidden));
    else
        current = start_under(current | hidden);
    swap_mask(current);
}

bool timer_hides_block(int signal)
{
    return hidden_blocks() == signal_bit(signal);
}

bool timer_sent(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_ptr == &outbox;
}

static int change_mask(int (*next)(int, const sigset_t *, sigset_t *), int how, const sigset_t *set,
                       sigset_t *old)
{
    timer_follow(NULL);
    if (!timer.signal)
        return next(how, set, old);

    uint64_t bit = signal_bit(timer.signal), hidden = hidden_blocks();
    bool named = set && signal_bits(set) & bit;
    sigset_t open;
    if (named && how != SIG_UNBLOCK) {
        open = *set;
        signal_set_bits(&open, signal_bits(set) & ~bit);
        set = &open;
    }
    /* Set first, for a pending signal that arrives as the call returns. */
    if (set && (how == SIG_SETMASK || (named && (how == SIG_BLOCK || how == SIG_UNBLOCK))))
        timer.host_blocks = named && how != SIG_UNBLOCK;
    int result = next(how, set, old);
    if (!result && old)
        signal_set_bits(old, signal_bits(old) | hidden);
    return result;
}

HOOK int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return timer.signal ? change_mask(NEXT(pthread_sigmask), how, set, old)
                        : NEXT(pthread_sigmask)(how, set, old);
}

HOOK int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    return timer.signal ? change_mask(NEXT(sigprocmask), how, set, old) : NEXT(sigprocmask)(how, set, old);
}
