/* Hosts that compile in signal handlers, or take their signals synchronously. */
#include "tests/preload/hosts/host.h"

#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <unistd.h>

/* What the handler may use of its stack, beyond the kernel's frame. */
enum { HANDLER_ROOM = 1024, PAINT = 0xa5 };

static uint8_t *page;
static volatile sig_atomic_t handled;

static void do_nothing(int number)
{
    (void)number;
}

static void make_executable(int number)
{
    (void)number;
    errno = EDOM;
    handled += mprotect(page, 1, RX) == 0 && errno == EDOM;
}

static void raise_on_stack(void (*handler)(int), uint8_t *stack, size_t size)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    MUST(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = size}, NULL) == 0);
    MUST(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
}

/* The size of the kernel's frame, which depends on the processor. */
static size_t measure_frame(void)
{
    uint8_t *stack = memset(toy_map(MIB, RW), PAINT, MIB);
    raise_on_stack(do_nothing, stack, MIB);
    size_t unused = 0;
    while (stack[unused] == PAINT)
        unused++;
    return MIB - unused;
}

/* The process's first code appears in a handler, on a stack with a guard page right below. */
static void small_stack(void)
{
    size_t size = measure_frame() + HANDLER_ROOM;
    uint8_t *stack = toy_map(MIB, RW) + toy_page();
    MUST(mprotect(stack - toy_page(), toy_page(), PROT_NONE) == 0);
    for (unsigned id = 1; id <= 3; id++) {
        page = toy_map(toy_page(), RW);
        struct toy toy = toy_write(page, id);
        raise_on_stack(make_executable, stack, size < 2048 ? 2048 : size);
        toy_run(toy, 10);
    }
    say("handled %d", handled);
}

/* A handler's hook interrupts the thread's own hooks, and its malloc, at any point. */
static void handler_in_hook(void)
{
    page = toy_map(toy_page(), RW);
    struct toy toy = toy_write(page, 1);
    struct sigaction action = {.sa_handler = make_executable, .sa_flags = SA_RESTART};
    MUST(sigaction(SIGALRM, &action, NULL) == 0);
    MUST(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL) == 0);
    uint8_t *area = toy_map(MIB, RW);
    for (size_t i = 0; i < 500 || handled < 20; i++) {
        void *volatile block = malloc(5000 + i);
        free(block);
        toy_run(toy_flip(area + i % 4000 * TOY_SLOT, i + 2), 0);
    }
    MUST(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
    toy_run(toy, 0);
}

/* Blocked only after the worker started. If the worker took one of these, the process would die. */
static sigset_t block_and_send(void)
{
    const int numbers[] = {SIGHUP, SIGINT, SIGUSR1, SIGTERM, SIGURG, SIGPROF, SIGRTMIN};
    sigset_t set;
    sigfillset(&set);
    MUST(sigprocmask(SIG_BLOCK, &set, NULL) == 0);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        MUST(kill(getpid(), numbers[i]) == 0);
    toy_sleep(20);
    return set;
}

static void with_sigwait(void)
{
    uint8_t *area = host_begin();
    sigset_t set = block_and_send();
    host_go_on(area);
    for (int number; (number = sigtimedwait(&set, NULL, &(struct timespec){0})) > 0;)
        say("signal %d", number);
}

static void with_signalfd(void)
{
    uint8_t *area = host_begin();
    sigset_t set = block_and_send();
    int fd = signalfd(-1, &set, SFD_NONBLOCK);
    host_go_on(area);
    for (struct signalfd_siginfo info; read(fd, &info, sizeof info) > 0;)
        say("signal %u", info.ssi_signo);
}

static void dispositions(void)
{
    host_go_on(host_begin());
    sigset_t mask;
    MUST(sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        MUST(sigaction(number, NULL, &action) == 0);
        say("%d: default %d, blocked %d", number, action.sa_handler == SIG_DFL, sigismember(&mask, number));
    }
}

SCENARIO_MAIN(PLAY(small_stack), PLAY(handler_in_hook), PLAY(with_sigwait), PLAY(with_signalfd),
              PLAY(dispositions))
