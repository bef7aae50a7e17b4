/* Hosts with busy threads, and with children of every kind. */
#include "tests/preload/hosts/host.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 300, FORKS = 40 };

static atomic_bool done;

static void map_run_unmap(unsigned id, void (*run)(struct toy, unsigned))
{
    uint8_t *page = toy_map(toy_page(), id % 2 ? RWX : RW);
    run(id % 2 ? toy_write(page, id) : toy_flip(page, id), 0);
    MUST(munmap(page, toy_page()) == 0);
}

static void *churn_rounds(void *index)
{
    for (unsigned round = 0; round < ROUNDS; round++)
        map_run_unmap((uintptr_t)index * ROUNDS + round + 1, toy_run);
    return NULL;
}

static void churn(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = host_thread(churn_rounds, i);
    for (int i = 0; i < THREADS; i++)
        MUST(pthread_join(threads[i], NULL) == 0);
}

static void *churn_until_done(void *unused)
{
    for (unsigned round = 0; !done; round++)
        map_run_unmap(1000 + round % 1000, toy_spin);
    return unused;
}

static void fork_storm(void)
{
    struct toy inherited = toy_once(1);
    pthread_t threads[] = {host_thread(churn_until_done, 0), host_thread(churn_until_done, 0)};
    for (unsigned i = 0; i < FORKS; i++) {
        pid_t child = fork();
        if (!child) {
            toy_run(inherited, 0);
            toy_run(toy_flip(toy_map(MIB, RW), 2 + i), 0);
            (i % 2 ? exit : _exit)(0);
        }
        reap(child);
    }
    done = true;
    MUST(pthread_join(threads[0], NULL) == 0 && pthread_join(threads[1], NULL) == 0);
}

static void exit_amid_churn(void)
{
    host_begin();
    for (int i = 0; i < THREADS; i++)
        host_thread(churn_until_done, 0);
    toy_once(2);
    exit(5);
}

static atomic_bool is_watching;

static bool sleeps(int stat_file)
{
    char text[256] = "";
    return pread(stat_file, text, sizeof text - 1, 0) > 0 && strstr(text, ") S ");
}

/* Bare, the main thread never sleeps again once it exits. */
static void *crash_if_main_lingers(void *page)
{
    int stat_file = open("/proc/self/stat", O_RDONLY);
    is_watching = true;
    while (!done || !sleeps(stat_file))
        continue;
    *(volatile char *)page = 1;
    return NULL;
}

static void exit_outruns_a_crash(void)
{
    host_begin();
    host_thread(crash_if_main_lingers, (uintptr_t)toy_map(toy_page(), PROT_NONE));
    while (!is_watching)
        continue;
    done = true;
    _exit(5);
}

static uint8_t *guarded_page;

static void unguard(int signal)
{
    (void)signal;
    mprotect(guarded_page, toy_page(), RW); /* NOLINT(bugprone-signal-handler): as a collector does */
}

static void touch_guarded_page(void)
{
    *(volatile uint8_t *)guarded_page = 1;
    say("the fault was handled");
}

/* Its handlers run after our wait. */
static void fault_after_exit(void)
{
    host_begin();
    guarded_page = toy_map(toy_page(), PROT_NONE);
    MUST(signal(SIGSEGV, unguard) != SIG_ERR && at_quick_exit(touch_guarded_page) == 0);
    quick_exit(5);
}

static void vfork_and_exec(const char *path)
{
    int status;
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): the subject */
    if (!child) {
        execl(path, path, NULL);
        _exit(127);
    }
    MUST(waitpid(child, &status, 0) == child);
    say("%s: %#x", path, status);
}

static void with_vfork(void)
{
    uint8_t *area = host_begin();
    vfork_and_exec("/bin/true");
    vfork_and_exec("/no/such/program");
    host_go_on(area);
}

static void with_spawn(void)
{
    uint8_t *area = host_begin();
    char *argv[] = {"ls", "/proc/self/fd", NULL};
    pid_t child;
    MUST(posix_spawnp(&child, *argv, NULL, NULL, argv, environ) == 0);
    reap(child);
    say("%d", posix_spawn(&child, "/no/such/program", NULL, NULL, argv, environ));
    say("%#x", system("exit 3"));
    SHOW(wait(NULL));
    host_go_on(area);
}

static void with_daemon(void)
{
    uint8_t *area = host_begin();
    MUST(daemon(0, 1) == 0);
    host_go_on(area);
}

/* The classic way. Whoever reads the pipe waits until its last descriptor is closed. */
static void double_fork(void)
{
    uint8_t *area = host_begin();
    if (fork())
        _exit(0);
    MUST(setsid() > 0 && chdir("/") == 0);
    if (fork())
        _exit(0);
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    host_go_on(area);
}

/* The worker must hold no copy of a descriptor: the reader would wait for the end for ever. */
static void pipe_ends(void)
{
    int ends[2];
    char byte;
    MUST(pipe(ends) == 0);
    uint8_t *area = host_begin();
    MUST(close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0);
    host_go_on(area);
}

static void say_goodbye(void)
{
    puts("exit handlers ran, and stdio was flushed");
}

static void *go_on_later(void *area)
{
    toy_sleep(50);
    host_go_on(area);
    return NULL;
}

static void main_exits_first(void)
{
    atexit(say_goodbye);
    host_thread(go_on_later, (uintptr_t)host_begin());
    pthread_exit(NULL);
}

static void *begin_later(void *unused)
{
    (void)unused;
    toy_sleep(50);
    return go_on_later(host_begin());
}

static void main_exits_before_any_code(void)
{
    atexit(say_goodbye);
    host_thread(begin_later, 0);
    pthread_exit(NULL);
}

static void main_exits_last(void)
{
    atexit(say_goodbye);
    host_go_on(host_begin());
    pthread_exit(NULL);
}

SCENARIO_MAIN(PLAY(churn), PLAY(fork_storm), PLAY(exit_amid_churn), PLAY(exit_outruns_a_crash),
              PLAY(fault_after_exit), PLAY(with_vfork), PLAY(with_spawn), PLAY(with_daemon),
              PLAY(double_fork), PLAY(pipe_ends), PLAY(main_exits_first), PLAY(main_exits_before_any_code),
              PLAY(main_exits_last))
