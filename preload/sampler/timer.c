/* Each thread's timer, and the signal mask that keeps its signal open while the host sees the mask that it
 * asked for. A timer starts on the kernel's tick, which gives the shortest thread its fair chance. Beside
 * perf, a thread that has come of age then gives it up, or with a walker adds a second for perf's rate. */
#include "sampler.h"

#include "hash.h"
#include "os/sys.h"

#include <stdatomic.h>

/* Perf misses up to a period at a thread's end, which is then at most a fifth of its time. */
enum { YOUNG_SAMPLES = 4 };

static THREAD_LOCAL struct {
    int signal; /* 0 while there is no timer */
    int id;     /* of the tick timer */
    struct fine_timer fine;
    uint32_t tid;
    uint64_t since, samples;
    bool host_blocks;
} timer;

static void take_over(uint64_t now)
{
    if (outbox->perf_period)
        outbox_take_over(timer.tid, sampler_has_walker() && !outbox_shares_pids(), timer.since, now);
}

static bool start_timer(int signal)
{
    uint64_t now = sys_now(), period = outbox->timer_period;
    timer.tid = sys(SYS_gettid);
    timer.id = tick_timer_start(timer.tid, signal, 1 + hash_bytes(&now, sizeof now) % period, period);
    if (timer.id < 0)
        return false;
    timer.signal = signal;
    timer.since = now;
    timer.samples = 0;
    take_over(now);
    return true;
}

void timer_end(void)
{
    if (!timer.signal || sys(SYS_getpid) != outbox_own_pid())
        return;
    timer.signal = 0;
    fine_timer_stop(&timer.fine);
    sys(SYS_timer_delete, timer.id);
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
    if (!start_timer(signal)) {
        outbox_count_drops(DROP_THREAD, 1);
        return mask;
    }
    timer.host_blocks = mask & signal_bit(signal);
    return mask & ~signal_bit(signal);
}

static uint64_t hidden_blocks(void)
{
    return timer.signal && timer.host_blocks ? signal_bit(timer.signal) : 0;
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
    timer.signal = 0;
    timer.fine.page = NULL;
    if (hidden)
        sys(SYS_rt_sigprocmask, SIG_BLOCK, &hidden, NULL, sizeof hidden);
}

/* Ends the timer while the thread runs on, and blocks its signal if the host believes that it is. */
static void retire(sigset_t *restored)
{
    signal_set_bits(restored, signal_bits(restored) | hidden_blocks());
    timer_end();
}

/* The tick interrupts the thread in any case, so the second timer makes up only the rest of the rate. */
static void add_fine_timer(void)
{
    uint64_t tick = outbox->timer_period, wanted = outbox->perf_period;
    if (timer.signal == FIRST_SIGNAL && wanted < tick)
        fine_timer_start(&timer.fine, timer.tid, tick * wanted / (tick - wanted));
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
    uint64_t weight = timer.fine.page ? outbox->perf_period : outbox->timer_period;
    take_over(now);
    bool comes_of_age = outbox->perf_period && ++timer.samples == YOUNG_SAMPLES;
    if (comes_of_age && sampler_has_walker()) {
        add_fine_timer();
    } else if (comes_of_age) {
        /* A sample stands for half a period on either side, and the later half is perf's. */
        weight /= 2;
        retire(&context->uc_sigmask);
    }
    if (now >= outbox->from) {
        if (!outbox->perf_period && info->si_overrun)
            outbox_count_drops(DROP_BLOCKED, info->si_overrun);
        capture_sample(context, timer.tid, now, weight);
    }
    timer_follow(&context->uc_sigmask);
}

bool timer_hides_block(int signal)
{
    return hidden_blocks() == signal_bit(signal);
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
        timer.host_blocks = named && how != SIG_UNBLOCK;
    int result = next(how, set, old);
    if (!result && old)
        signal_set_bits(old, signal_bits(old) | hidden);
    /* The timer has ended or moved meanwhile, and left the signal to the host. */
    if (!result && timer.signal != signal && set == &open)
        sys(SYS_rt_sigprocmask, SIG_BLOCK, &bit, NULL, sizeof bit);
    return result;
}
