/* Each thread's timer, and the signal mask that keeps its signal open while the host sees the mask that it
 * asked for. */
#include "sampler.h"

#include "os/sys.h"

#include <stdatomic.h>

/* Between two samples the host runs for this many times as long as one takes. */
enum { HOST_TURNS = 3 };

/* From the end of the handler to its next start, if the signal is pending. */
#define SIGNAL_LATENCY (10 * MICROSECOND)

static THREAD_LOCAL struct schedule timer;
static THREAD_LOCAL uint64_t started;
static THREAD_LOCAL bool host_blocks;

static void take_over(uint64_t now)
{
    if (outbox->perf_period)
        outbox_take_over(timer.tid, sampler_has_walker() && !outbox_shares_pids(), started, now);
}

void timer_end(void)
{
    if (!timer.signal || sys(SYS_getpid) != outbox_own_pid())
        return;
    schedule_stop(&timer);
    if (outbox->perf_period)
        outbox_hand_back(timer.tid);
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
    if (!schedule_start(&timer, signal)) {
        outbox_count_drops(DROP_THREAD, 1);
        return mask;
    }
    take_over(started = sys_now());
    host_blocks = mask & signal_bit(signal);
    return mask & ~signal_bit(signal);
}

static uint64_t hidden_blocks(void)
{
    return timer.signal && host_blocks ? signal_bit(timer.signal) : 0;
}

/* `blocks` is what the host believes to be blocked beyond the real mask. */
static void restart(uint64_t blocks, sigset_t *restored)
{
    uint64_t current = swap_mask(UINT64_MAX);
    blocks |= hidden_blocks();
    timer_end();
    if (restored)
        signal_set_bits(restored, start_under(signal_bits(restored) | blocks));
    else
        current = start_under(current | blocks);
    swap_mask(current);
}

void timer_begin(bool blocks, sigset_t *restored)
{
    if (timer.signal)
        return;
    restart(blocks ? signal_bit(action_signal()) : 0, restored);
    if (timer.signal)
        atomic_fetch_add_explicit(&outbox->threads, 1, memory_order_relaxed);
}

void timer_follow(sigset_t *restored)
{
    if (timer.signal && timer.signal != action_signal() && sys(SYS_getpid) == outbox_own_pid())
        restart(0, restored);
}

void timer_forked(void)
{
    uint64_t hidden = hidden_blocks();
    schedule_forget(&timer);
    if (hidden)
        sys(SYS_rt_sigprocmask, SIG_BLOCK, &hidden, NULL, sizeof hidden);
}

/* Ends the timer while the thread runs on, and blocks its signal if the host believes that it is. */
static void retire(sigset_t *restored)
{
    signal_set_bits(restored, signal_bits(restored) | hidden_blocks());
    timer_end();
}

/* At a high rate a deep stack takes longer than a period. The host then gets its turn first, and the next
 * sample stands for the skipped ones, except for one that came due in our own time. */
static void capture_in_turn(const ucontext_t *context, uint64_t now, uint64_t weight)
{
    static THREAD_LOCAL struct {
        uint64_t end, duration, rest, owed;
    } last;
    if (now < last.end + last.rest) {
        last.owed += now > last.end + SIGNAL_LATENCY ? weight : 0;
        return;
    }
    capture_sample(context, timer.tid, now, weight + last.owed);
    last.end = sys_now();
    /* A single long one has been preempted. */
    last.rest = HOST_TURNS * MIN(last.duration, last.end - now);
    last.duration = last.end - now;
    last.owed = 0;
}

void timer_expired(int signal, siginfo_t *info, void *interrupted)
{
    (void)signal;
    ucontext_t *context = interrupted;
    uint64_t now = sys_now();
    if (!timer.signal || now >= outbox->until) {
        retire(&context->uc_sigmask);
        return;
    }
    bool goes_on;
    uint64_t weight = schedule_advance(&timer, &goes_on);
    take_over(now);
    if (!goes_on)
        retire(&context->uc_sigmask);
    if (weight && now >= outbox->from) {
        if (!outbox->perf_period && info->si_overrun)
            outbox_count_drops(DROP_BLOCKED, info->si_overrun);
        capture_in_turn(context, now, weight);
    }
    timer_follow(&context->uc_sigmask);
}

bool timer_hides_block(int signal)
{
    return signal && hidden_blocks() == signal_bit(signal);
}

bool timer_sent(const siginfo_t *info)
{
    return tick_timer_sent(info) || fine_timer_sent(&timer.fine, info);
}

int timer_change_mask(int (*next)(int, const sigset_t *, sigset_t *), int how, const sigset_t *set,
                      sigset_t *old)
{
    timer_follow(NULL);
    int signal = timer.signal;
    if (!signal)
        return next(how, set, old);

    uint64_t bit = signal_bit(signal), hidden = hidden_blocks();
    bool named = set && signal_bits(set) & bit;
    sigset_t open;
    if (named && how != SIG_UNBLOCK) {
        open = *set;
        signal_set_bits(&open, signal_bits(set) & ~bit);
        set = &open;
    }
    /* Set first, for a pending signal that arrives as the call returns. */
    if (set && (how == SIG_SETMASK || (named && (how == SIG_BLOCK || how == SIG_UNBLOCK))))
        host_blocks = named && how != SIG_UNBLOCK;
    int result = next(how, set, old);
    if (!result && old)
        signal_set_bits(old, signal_bits(old) | hidden);
    if (!result && set && how == SIG_UNBLOCK && altstack_handler_leaves())
        sys(SYS_rt_sigprocmask, SIG_UNBLOCK, &bit, NULL, sizeof bit);
    /* The timer has ended or moved meanwhile, and left the signal to the host. */
    if (!result && timer.signal != signal && set == &open)
        sys(SYS_rt_sigprocmask, SIG_BLOCK, &bit, NULL, sizeof bit);
    return result;
}
