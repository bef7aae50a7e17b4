/* signals SCENARIO: hosts that use signals, masks and stacks in ways that a sampler could upset. Each prints
 * what it observes, and calls burn() where it should still be sampled. */
#include "tests/preload/sampler/burn.h"
#include "tests/support/scenario.h"
#include "tests/support/toy.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

enum { BURN_MS = 120, LAST_SIGNAL = 64, CANARY = 0x5a };

static volatile sig_atomic_t counts[LAST_SIGNAL + 1];

NAMED static void burn(void)
{
    spin(BURN_MS);
}

static void *burn_thread(void *unused)
{
    burn();
    return unused;
}

static void in_thread(void *(*routine)(void *))
{
    pthread_t thread;
    MUST(!pthread_create(&thread, NULL, routine, NULL) && !pthread_join(thread, NULL));
}

static void count(int signal)
{
    counts[signal]++;
}

static void handle(int signal, void (*handler)(int), int flags)
{
    MUST(!sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL));
}

static int is_catchable(int signal)
{
    return signal != SIGKILL && signal != SIGSTOP && (signal < 32 || signal >= SIGRTMIN) &&
           signal <= SIGRTMAX;
}

static unsigned long long bits(const sigset_t *set)
{
    unsigned long long word;
    memcpy(&word, set, sizeof word);
    return word;
}

static void say_mask(void)
{
    sigset_t mask;
    MUST(!pthread_sigmask(SIG_BLOCK, NULL, &mask));
    say("mask %llx", bits(&mask));
}

static sigset_t block_all(void)
{
    sigset_t all;
    sigfillset(&all);
    MUST(!sigprocmask(SIG_BLOCK, &all, NULL));
    return all;
}

static void own_profiler(void)
{
    handle(SIGPROF, count, SA_RESTART);
    MUST(!setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL));
    burn();
    while (counts[SIGPROF] < 3)
        spin(10);
    say("profiled");
}

static void handles_every_signal(void)
{
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct sigaction old;
        if (!is_catchable(signal))
            continue;
        MUST(!sigaction(signal, &(struct sigaction){.sa_handler = count, .sa_flags = SA_ONSTACK}, &old));
        say("%d was %d", signal, old.sa_handler == SIG_DFL);
        MUST(!sigaction(signal, NULL, &old));
        say("%d is %d, mask %llx", signal, old.sa_handler == count, bits(&old.sa_mask));
        MUST(!raise(signal));
    }
    in_thread(burn_thread);
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        say("%d came %d times", signal, counts[signal]);
}

static void resets_every_signal(void)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (is_catchable(number))
            MUST(signal(number, number % 2 ? SIG_DFL : SIG_IGN) != SIG_ERR);
    burn();
}

/* Sampling cannot outlast this, but the host must. */
static void resets_behind_libc(void)
{
    burn();
    unsigned long default_action[4] = {0};
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        if (is_catchable(signal))
            MUST(!syscall(SYS_rt_sigaction, signal, default_action, NULL, 8));
    spin(50);
    say("alive");
}

static void *burn_and_tell(void *unused)
{
    burn();
    say_mask();
    return unused;
}

static void blocks_every_signal(void)
{
    sigset_t all = block_all(), pending;
    in_thread(burn_and_tell);
    spin(30);
    say_mask();
    MUST(!sigpending(&pending));
    say("pending %llx, %d", bits(&pending), sigtimedwait(&all, NULL, &(struct timespec){0, 0}));
}

static void waits_for_every_signal(void)
{
    sigset_t all = block_all();
    int descriptor = signalfd(-1, &all, SFD_NONBLOCK);
    struct signalfd_siginfo info;
    MUST(!kill(getpid(), SIGURG));
    burn();
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        if (is_catchable(signal) && signal != SIGURG)
            MUST(!kill(getpid(), signal));
        while (read(descriptor, &info, sizeof info) == sizeof info)
            say("got %u", info.ssi_signo);
    }
    spin(20);
    say("more: %d", read(descriptor, &info, sizeof info) > 0);
}

/* As SBCL and Go do: a signal for one thread, which may have it blocked for a while. */
static void signals_itself_with_urg(void)
{
    handle(SIGURG, count, 0);
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    for (int round = 0; round < 5; round++) {
        MUST(!pthread_sigmask(SIG_BLOCK, &urgent, NULL));
        spin(10);
        MUST(!pthread_kill(pthread_self(), SIGURG));
        say("while blocked %d", counts[SIGURG]);
        MUST(!pthread_sigmask(SIG_UNBLOCK, &urgent, NULL));
        say("then %d", counts[SIGURG]);
    }
    burn();
}

static void never_retries(void)
{
    unsigned interrupted = 0;
    for (uint64_t end = thread_microseconds() + BURN_MS * UINT64_C(1000); thread_microseconds() < end;) {
        interrupted += ppoll(NULL, 0, &(struct timespec){0, 1000}, NULL) < 0;
        interrupted += nanosleep(&(struct timespec){0, 1000}, NULL) < 0;
        for (volatile int i = 0; i < 2000; i++)
            ;
    }
    errno = EDOM;
    burn();
    say("interrupted %u, errno %d", interrupted, errno);
}

/* Memory whose last `size` bytes are a stack, with no guard: an overflow shows in the bytes before. */
static uint8_t *small_stack(size_t size)
{
    return (uint8_t *)memset(toy_map(MIB, RW), CANARY, MIB) + MIB - size;
}

static void say_if_intact(const uint8_t *stack, size_t size)
{
    size_t spoilt = 0;
    for (const uint8_t *at = stack + size - MIB; at < stack; at++)
        spoilt += *at != CANARY;
    say("%zu bytes spoilt", spoilt);
}

static void say_altstack(const void *expected)
{
    stack_t stack;
    MUST(!sigaltstack(NULL, &stack));
    say("altstack %d, size %zu, flags %d", stack.ss_sp == expected, stack.ss_size, stack.ss_flags);
}

static void tiny_altstack(void)
{
    enum { SIZE = 2048 };
    say_altstack(NULL);
    uint8_t *stack = small_stack(SIZE);
    say("set: %d", sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIZE}, NULL));
    burn();
    say_altstack(stack);
    say_if_intact(stack, SIZE);
    MUST(!sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL));
    say_altstack(NULL);
}

static uint8_t *handler_stack;

static void fill_and_spin(int signal)
{
    (void)signal;
    enum { LEFT_OVER = 1024 };
    volatile uint8_t filler[(uint8_t *)__builtin_frame_address(0) - handler_stack - LEFT_OVER];
    filler[0] = 0;
    spin(40 + filler[0]);
}

static void full_altstack(void)
{
    enum { SIZE = 32768 };
    handler_stack = small_stack(SIZE);
    MUST(!sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = SIZE}, NULL));
    handle(SIGUSR1, fill_and_spin, SA_ONSTACK);
    burn();
    MUST(!raise(SIGUSR1));
    say_if_intact(handler_stack, SIZE);
}

enum { ROOMY_STACK = 65536 };
static sigjmp_buf recovery;

static void say_where_and_jump(int signal, siginfo_t *info, void *context)
{
    (void)info;
    size_t depth = (uint8_t *)__builtin_frame_address(0) - handler_stack;
    say("on it %d, by its context %d", depth < ROOMY_STACK,
        ((ucontext_t *)context)->uc_stack.ss_sp == handler_stack);
    say_altstack(handler_stack);
    if (signal == SIGUSR2)
        siglongjmp(recovery, 1);
}

static void use_roomy_stack(void)
{
    handler_stack = small_stack(ROOMY_STACK);
    MUST(!sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = ROOMY_STACK}, NULL));
    struct sigaction action = {.sa_sigaction = say_where_and_jump, .sa_flags = SA_ONSTACK | SA_SIGINFO}, old;
    MUST(!sigaction(SIGUSR1, &action, NULL) && !sigaction(SIGUSR2, &action, NULL) &&
         !sigaction(SIGUSR1, NULL, &old));
    say("handler kept %d", old.sa_sigaction == say_where_and_jump);
}

/* The kernel is not told that the memory now serves another purpose. */
static void burn_with_stack_reused(void)
{
    memset(handler_stack, CANARY, ROOMY_STACK);
    burn();
    say_if_intact(handler_stack + ROOMY_STACK, 0);
}

static void freed_altstack(void)
{
    use_roomy_stack();
    MUST(!raise(SIGUSR1));
    burn_with_stack_reused();
}

static void freed_altstack_after_longjmp(void)
{
    use_roomy_stack();
    if (!sigsetjmp(recovery, true))
        raise(SIGUSR2);
    burn();
    burn_with_stack_reused();
    say_altstack(handler_stack);
}

/* As .NET turns a fault into an exception. */
static void freed_altstack_after_unblocking(void)
{
    use_roomy_stack();
    if (!sigsetjmp(recovery, false))
        raise(SIGUSR2);
    sigset_t handled;
    MUST(!sigemptyset(&handled) && !sigaddset(&handled, SIGUSR2) &&
         !pthread_sigmask(SIG_UNBLOCK, &handled, NULL));
    burn_with_stack_reused();
}

static void *run_on_tiny_stack(void *unused)
{
#ifdef __GLIBC__
    enum { SIZE = 512 };
    ucontext_t back, fiber;
    uint8_t *stack = small_stack(SIZE);
    spin(1); /* so that no symbol is bound over there */
    MUST(!getcontext(&fiber));
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
    fiber.uc_link = &back;
    makecontext(&fiber, burn, 0);
    MUST(!swapcontext(&back, &fiber));
    say_if_intact(stack, SIZE);
#else
    burn(); /* musl has no makecontext */
#endif
    return unused;
}

static void tiny_stack(void)
{
    in_thread(run_on_tiny_stack);
}

static void vfork_child_resets(void)
{
    handle(SIGURG, count, 0);
    /* NOLINTBEGIN(clang-analyzer-unix.Vfork): Python's subprocess does just this */
    pid_t child = vfork();
    if (child == 0) {
        signal(SIGURG, SIG_DFL);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-unix.Vfork) */
    reap(child);
    MUST(!raise(SIGURG));
    burn();
    say("came %d times", counts[SIGURG]);
}

static void forbids_sigreturn(void)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    burn();
    MUST(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, program}));
    spin(50);
    say("alive");
}

SCENARIO_MAIN(PLAY(own_profiler), PLAY(handles_every_signal), PLAY(resets_every_signal),
              PLAY(resets_behind_libc), PLAY(blocks_every_signal), PLAY(waits_for_every_signal),
              PLAY(signals_itself_with_urg), PLAY(never_retries), PLAY(tiny_altstack), PLAY(full_altstack),
              PLAY(freed_altstack), PLAY(freed_altstack_after_unblocking), PLAY(freed_altstack_after_longjmp),
              PLAY(tiny_stack), PLAY(vfork_child_resets), PLAY(forbids_sigreturn))
