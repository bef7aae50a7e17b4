/* Hosts that do rare things with privileges, scheduling, exit and the arguments of hooked calls. */
#include "tests/preload/hosts/host.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534 };

/* As setpriv and ntpd do. glibc aborts if setgid works on one thread and fails on another. */
static void keep_capabilities(void)
{
    uint8_t *area = host_begin();
    host_needs(geteuid() == 0, "root");
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{1 << CAP_SETGID, 1 << CAP_SETGID, 0}};
    SHOW(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0));
    SHOW(setuid(NOBODY));
    SHOW(syscall(SYS_capset, &header, sets));
    SHOW(setgid(NOBODY));
    host_go_on(area);
}

/* Another real-time thread would keep this one off its core. */
static void real_time(void)
{
    struct sched_param priority = {.sched_priority = 1};
    host_needs(pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority) == 0, "real-time scheduling");
    host_go_on(host_begin());
    DIR *tasks = opendir("/proc/self/task");
    MUST(tasks);
    int count = 0;
    for (struct dirent *task; (task = readdir(tasks));)
        count += *task->d_name != '.' &&
                 syscall(SYS_sched_getscheduler, strtol(task->d_name, NULL, 10)) == SCHED_FIFO;
    closedir(tasks);
    say("%d real-time threads", count);
}

/* libc never learns that the process is over. */
static void raw_thread_exit(void)
{
    uint8_t *area = host_begin();
    host_go_on(area);
    toy_run(toy_write(area + 32 * TOY_SLOT, 4), 0);
    syscall(SYS_exit, 7);
}

/* The loader takes $ORIGIN from whoever called dlopen. */
static void dlopen_from_origin(void)
{
    host_go_on(host_begin());
    say("%s", dlopen("$ORIGIN/../bench/empty_lib.so", RTLD_NOW) ? "found" : dlerror());
}

static void exit_now(int signal)
{
    (void)signal;
    _exit(0);
}

/* The signal comes while a hook copies code, more often than not. */
static void exit_inside_a_hook(void)
{
    enum { SIZE = 128 << 10 };
    uint8_t *area = memset(toy_map(SIZE, RW), 0xcc, SIZE);
    toy_run(toy_flip(area, 1), 1);
    MUST(signal(SIGALRM, exit_now) != SIG_ERR && ualarm(10000, 0) == 0);
    for (;;)
        MUST(mprotect(area, SIZE, RW) == 0 && mprotect(area, SIZE, RX) == 0);
}

static sigjmp_buf way_out;

static void jump_out(int signal)
{
    siglongjmp(way_out, signal);
}

/* As a runtime's timeout does. Most of the signals come while a hook copies code. */
static void jump_out_of_hooks(void)
{
    enum { SIZE = 128 << 10, JUMPS = 20 };
    static int jumps;
    uint8_t *volatile code = host_begin(), *volatile area = memset(toy_map(SIZE, RW), 0xcc, SIZE);
    MUST(signal(SIGALRM, jump_out) != SIG_ERR);
    sigsetjmp(way_out, true);
    if (jumps++ < JUMPS)
        for (ualarm(500, 0);;)
            MUST(mprotect(area, SIZE, RW) == 0 && mprotect(area, SIZE, RX) == 0);
    host_go_on(code);
}

/* Calls that would have taken the code away. */
static void failed_calls(void)
{
    uint8_t *area = host_begin();
    SHOW(munmap(area, -toy_page()));
    SHOW(munmap(area, (size_t)1 << 60));
    SHOW(execl("missing", "missing", NULL));
    host_go_on(area);
}

static void open_bad_path(void)
{
    host_go_on(host_begin());
    const char *volatile paths[] = {NULL, (const char *)toy_map(toy_page(), PROT_NONE)};
    for (size_t i = 0; i < 2; i++)
        SHOW(open(paths[i], O_WRONLY)); /* NOLINT(clang-analyzer-core.NonNullParamChecker) */
}

SCENARIO_MAIN(PLAY(jump_out_of_hooks), PLAY(failed_calls), PLAY(open_bad_path), PLAY(exit_inside_a_hook),
              PLAY(keep_capabilities), PLAY(real_time), PLAY(raw_thread_exit), PLAY(dlopen_from_origin))
