/* work SCENARIO: programs whose profile is known. */
#include "tests/preload/sampler/burn.h"
#include "tests/support/scenario.h"
#include "tests/support/toy.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

enum { UNIT_MS = 100 };

/* Written after a call, which then is no tail call. */
static volatile unsigned returns;

NAMED static void light(void)
{
    spin(UNIT_MS);
}

NAMED static void heavy(void)
{
    spin(3 * UNIT_MS);
}

NAMED static void shares(void)
{
    light();
    heavy();
    say("done");
}

/* NOLINTNEXTLINE(misc-no-recursion) */
NAMED static void descend(unsigned depth)
{
    volatile char frame[100] = {0};
    if (depth)
        descend(depth - 1);
    else
        light();
    returns += frame[0];
}

static void deep(void)
{
    descend(scenario_number(0, 1));
}

static void on_signal(int signal)
{
    light();
    returns += signal;
}

NAMED static void in_handler(void)
{
    MUST(signal(SIGUSR1, on_signal) != SIG_ERR && !raise(SIGUSR1));
    returns++;
}

NAMED static void through_generated(void)
{
    uint8_t *code = toy_map(toy_page(), RW);
    size_t size = toy_emit_caller(code);
    MUST(!mprotect(code, toy_page(), RX));
    __builtin___clear_cache((char *)code, (char *)code + size);
    ((void (*)(void (*)(void)))code)(light);
    returns++;
}

NAMED static void *posix_thread(void *name)
{
    prctl(PR_SET_NAME, name);
    light();
    return name;
}

NAMED static int c11_thread(void *name)
{
    return posix_thread(name) ? 7 : 0;
}

static void threads(void)
{
    pthread_t posix;
    thrd_t c11;
    void *name = NULL;
    int result = 0;
    MUST(!pthread_create(&posix, NULL, posix_thread, "first") && !pthread_join(posix, &name));
    MUST(thrd_create(&c11, c11_thread, "second") == thrd_success && thrd_join(c11, &result) == thrd_success);
    say("%s %d", (char *)name, result);
}

static void *leave(void *unused)
{
    pthread_exit(unused);
}

static unsigned count_lines(const char *path)
{
    unsigned lines = 0;
    FILE *file = fopen(path, "r");
    for (int byte; file && (byte = getc(file)) != EOF;)
        lines += byte == '\n';
    if (file)
        fclose(file);
    return lines;
}

/* Prints by how many lines its lists of mappings and of timers grew. */
static void thread_churn(void)
{
    unsigned maps = count_lines("/proc/self/maps"), timers = count_lines("/proc/self/timers");
    for (int i = 0; i < 500; i++) {
        pthread_t thread;
        MUST(!pthread_create(&thread, NULL, leave, NULL) && !pthread_join(thread, NULL));
    }
    say("%d %d", (int)(count_lines("/proc/self/maps") - maps),
        (int)(count_lines("/proc/self/timers") - timers));
}

enum { BRIEF_RUNS = 800, BRIEF_US = 700 };

__attribute__((always_inline)) static inline void spin_briefly(void)
{
    for (uint64_t end = thread_microseconds() + BRIEF_US; thread_microseconds() < end;)
        for (volatile unsigned i = 0; i < 20000; i++)
            ;
}

NAMED static void *brief(void *unused)
{
    spin_briefly();
    return unused;
}

NAMED static void steady(void)
{
    spin_briefly();
}

/* Shares its time with tasks that each end well within a period, and prints the seconds of either side. */
static void alternate_with(void (*task)(void))
{
    for (int i = 0; i < BRIEF_RUNS; i++) {
        task();
        steady();
    }
    say("%f", BRIEF_RUNS * BRIEF_US / 1e6);
}

static void brief_thread(void)
{
    pthread_t thread;
    MUST(!pthread_create(&thread, NULL, brief, NULL) && !pthread_join(thread, NULL));
}

static void brief_process(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(brief(NULL) != NULL);
    reap(child);
}

static void brief_threads(void)
{
    alternate_with(brief_thread);
}

static void brief_processes(void)
{
    alternate_with(brief_process);
}

/* Ends enough threads that the next ones sample themselves beside perf. */
static void young_after_churn(void)
{
    thread_churn();
    heavy();
    thread_churn();
    threads();
}

static void fork_then_exec(void)
{
    pid_t child = fork();
    if (child == 0) {
        heavy();
        execl("/proc/self/exe", "work", "deep", NULL);
        _exit(1);
    }
    reap(child);
}

static void late_library(void)
{
    light();
    void (*plugin)(void) = (void (*)(void))dlsym(dlopen(scenario_word(0), RTLD_NOW), "plugin");
    MUST(plugin);
    plugin();
}

static void crash(void)
{
    toy_spin(toy_once(1), 4 * UNIT_MS);
    light();
    raise((int)scenario_number(0, SIGSEGV));
}

NAMED static void crash_early(void)
{
    spin(UNIT_MS / 2);
    raise(SIGKILL);
}

static void blocks_behind_libc(void)
{
    uint64_t all = UINT64_MAX, old;
    MUST(!syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &old, sizeof all));
    heavy();
    MUST(!syscall(SYS_rt_sigprocmask, SIG_SETMASK, &old, NULL, sizeof old));
}

/* Gets its memory from libc's own mmap, which no hook sees. */
static void raw_calls(void)
{
    __typeof__(&mmap) unhooked = dlsym(dlopen("libc.so.6", RTLD_NOW), "mmap");
    MUST(unhooked);
    uint8_t *code = unhooked(NULL, toy_page(), RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(code != MAP_FAILED);
    toy_spin(toy_write(code, 1), 2 * UNIT_MS);
}

/* Runs generated code until it is killed. */
static void serve(void)
{
    struct toy toy = toy_once(1);
    toy_spin(toy, 4 * UNIT_MS);
    say("ready");
    for (uint64_t end = toy_now() + UINT64_C(120000000000); toy_now() < end;)
        toy_spin(toy, UNIT_MS);
}

/* Makes that many functions, and runs twenty of them. */
static void many_functions(void)
{
    enum { STRIDE = 64, HOT = 20 };
    unsigned count = scenario_number(0, 1000);
    uint8_t *area = toy_map((size_t)count * STRIDE + TOY_SLOT, RWX);
    struct toy hot[HOT] = {0};
    for (unsigned i = 0; i < count; i++)
        hot[(size_t)i * HOT / count] = toy_write(area + (size_t)i * STRIDE, i + 1);
    for (unsigned i = 0; i < HOT; i++)
        toy_spin(hot[i], 20);
}

SCENARIO_MAIN(PLAY(shares), PLAY(deep), PLAY(in_handler), PLAY(through_generated), PLAY(threads),
              PLAY(thread_churn), PLAY(brief_threads), PLAY(brief_processes), PLAY(young_after_churn),
              PLAY(fork_then_exec), PLAY(late_library), PLAY(crash), PLAY(crash_early),
              PLAY(blocks_behind_libc), PLAY(raw_calls), PLAY(serve), PLAY(many_functions))
