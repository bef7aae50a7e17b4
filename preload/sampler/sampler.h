/* What the files of the built-in sampler share. docs/sampler.md explains the design. */
#pragma once

#include "os/next.h"
#include "outbox.h"

#include <signal.h>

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

/* sampler.c. Whether this process is being recorded. The first call finds out, and starts sampling. */
bool sampler_start(void);

/* In the handler of a timer's signal: sends the registers and the stack. Returns false once the
 * recording is over. */
bool sampler_capture(const ucontext_t *context, unsigned overruns);

/* The host is about to install this seccomp filter. */
struct filter;
void sampler_before_filter(const struct filter *filter);

/* action.c. Installs the handler. Returns whether it could. */
bool action_install(void);

/* Has the kernel discard the timers' signals, on all threads at once. */
void action_withdraw(void);

/* The signal that timers should use now. */
int action_signal(void);

/* timer.c, for the calling thread. Starts its timer; `blocks` says that the host believes
 * action_signal() to be blocked here, whatever the real mask says. */
void timer_begin(bool blocks);
void timer_end(void);
/* In a signal handler that will return to the mask `restored`: ends the timer while the thread runs on, and
 * blocks its signal if the host believes that it is. */
void timer_retire(sigset_t *restored);

/* In a fork child, which inherits no timer. */
void timer_forked(void);

/* Moves the timer to action_signal() if it uses another. `restored` is the mask that a signal handler
 * will return to, or NULL outside one. */
void timer_follow(sigset_t *restored);

/* Whether the host believes that `signal` is blocked, while it is open for the timer. */
bool timer_hides_block(int signal);

/* Whether a timer of ours sent this. */
bool timer_sent(const siginfo_t *info);

/* altstack.c. Memory for a thread's signal stack, or NULL. Its start is free for any use until
 * altstack_begin. */
void *altstack_map(void);
void altstack_unmap(void *memory);

/* The calling thread takes over `memory`, and lets go of it. */
void altstack_begin(void *memory);
void altstack_end(void);

/* thread.c. Starts sampling the calling thread, which our pthread_create did not make. */
void thread_adopt(void);

/* An address above all frames of the calling thread's own stack. */
uint64_t thread_stack_top(void);
