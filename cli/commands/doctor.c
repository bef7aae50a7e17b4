/* jitspy doctor: tries what recording needs, and says how to mend what fails. */
#include "cli/options.h"
#include "cli/probe.h"
#include "cli/program.h"
#include "cli/record/attach.h"
#include "cli/record/environment.h"
#include "cli/record/outside/stop.h"
#include "cli/terminal.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* UFFD_USER_MODE_ONLY and UFFD_FEATURE_WP_ASYNC, which older headers lack. */
enum { USER_MODE_ONLY = 1, ASYNC_PROTECTION = 1 << 15 };
/* The kernel gives its first pid namespace this inode number. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

/* The first with asynchronous write protection: AArch64 had no write protection for userfaultfd before. */
#if defined(__aarch64__)
#define WATCHER_KERNEL "6.10"
#else
#define WATCHER_KERNEL "6.7"
#endif

enum verdict { GOOD, LIMITED, BROKEN };

/* Prints one finding, and the `fix` below it unless that is NULL. Returns whether it is good. */
PRINTF_LIKE(4, 5)
static bool report(enum verdict verdict, const char *topic, const char *fix, const char *format, ...)
{
    static const char *const words[] = {"ok", "note", "FAIL"};
    static const enum colour colours[] = {COLOUR_GREEN, COLOUR_YELLOW, COLOUR_RED};
    printf("%s%-5s%s %-17s ", colour(colours[verdict]), words[verdict], colour(COLOUR_RESET), topic);
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    if (fix)
        printf("%24sfix: %s\n", "", fix);
    return verdict == GOOD;
}

/* The loader only warns of a library that it cannot load, so silence is the sign of success. */
static bool loads_quietly(const char *library)
{
    int ends[2];
    fflush(stdout);
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return false;
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        unsetenv("LD_PRELOAD");
        setenv("JITSPY_LOG", "off", true);
        environment_preload(library);
        execl("/proc/self/exe", "jitspy", "--version", NULL);
        _exit(1);
    }
    close(ends[1]);
    char complaint;
    bool quiet = read(ends[0], &complaint, 1) == 0;
    close(ends[0]);
    int status = 0;
    waitpid(child, &status, 0);
    return quiet && status == 0;
}

static bool check_library(void)
{
    char *library = library_find();
    if (!library)
        return report(BROKEN, "library", "set JITSPY_LIBRARY to the path of libjitspy.so", "not found");
    bool loads = loads_quietly(library);
    report(loads ? GOOD : BROKEN, "library", loads ? NULL : "build it for this machine and its C library",
           "%s%s", library, loads ? "" : " does not load");
    free(library);
    return loads;
}

static bool check_proc(void)
{
    if (access("/proc/self/maps", R_OK) != 0)
        return report(BROKEN, "/proc", "mount -t proc proc /proc", "%s", strerror(errno));
    return report(GOOD, "/proc", NULL, "mounted");
}

static bool check_perf_sampler(void)
{
    const char *topic = "perf sampler";
    int error = perf_source.check();
    long paranoid = probe_number("/proc/sys/kernel/perf_event_paranoid", 0);
    if (!error)
        return report(GOOD, topic, NULL, "perf_event_open is allowed");
    if (error == -EACCES && paranoid > 2)
        return report(LIMITED, topic, "sysctl kernel.perf_event_paranoid=2",
                      "kernel.perf_event_paranoid is %ld", paranoid);
    if (probe_under_seccomp())
        return report(LIMITED, topic, "allow it in the profile; for Docker, --cap-add PERFMON",
                      "a seccomp filter denies perf_event_open");
    return report(LIMITED, topic, NULL, "perf_event_open fails: %s", strerror(-error));
}

static bool check_builtin_sampler(void)
{
    const char *topic = "built-in sampler";
    int error = builtin_source.check();
    if (error == -ENOTSUP)
        return report(LIMITED, topic, NULL, "not for this architecture");
    if (error)
        return report(LIMITED, topic, "allow memfd_create, and files of 64 MiB (ulimit -f)",
                      "no shared memory: %s", strerror(-error));
    return report(GOOD, topic, NULL, "up to %u samples a second", (unsigned)(SECOND / MAX(tick_period(), 1)));
}

static void check_outside(bool has_perf)
{
    struct refusal yama = yama_refusal(probe_number(YAMA_SCOPE_FILE, 0), geteuid() == 0);
    if (yama.cause)
        report(LIMITED, "attach", yama.cure, "%s", yama.cause);
    else
        report(GOOD, "attach", NULL, "record -p may read %s",
               geteuid() ? "your processes" : "processes as root");
    const char *obstacle = stop_obstacle(has_perf);
    if (obstacle)
        report(LIMITED, "stopping threads", NULL, "%s, so record -p %s", obstacle,
               has_perf ? "gives interpreters native stacks" : "cannot sample");
    else
        report(has_perf ? GOOD : LIMITED, "stopping threads", has_perf ? NULL : "allow perf_event_open", "%s",
               has_perf ? "only in user mode" : "as a debugger does, which can cut a long write short");
    if (poller_check())
        report(LIMITED, "waiting threads", "run a kernel with CONFIG_SCHED_INFO",
               "/proc has no schedstat or syscall, so record --wall cannot work");
    else
        report(GOOD, "waiting threads", NULL, "record --wall can see them");
}

static int try_userfaultfd(void)
{
    long descriptor = syscall(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY);
    if (descriptor < 0)
        return -errno;
    struct uffdio_api api = {.api = UFFD_API, .features = ASYNC_PROTECTION};
    int result = ioctl((int)descriptor, UFFDIO_API, &api) == 0 ? 0 : -errno;
    close((int)descriptor);
    return result;
}

static void check_watcher(void)
{
    const char *topic = "code watcher";
    int error = probe(try_userfaultfd);
    if (!error && probe_under_seccomp())
        report(LIMITED, topic, "this filter allows userfaultfd, so set JITSPY_WATCH=uffd",
               "polls, as it does under any seccomp filter, which costs a little more");
    else if (!error)
        report(GOOD, topic, NULL, "userfaultfd");
    else
        report(LIMITED, topic,
               error == -EINVAL ? "run Linux " WATCHER_KERNEL " or later" : "allow userfaultfd",
               "polls, which costs a little more (userfaultfd: %s)", strerror(-error));
}

/* Says nothing of a folder that cannot be written, or has no unnamed files. */
static void check_holes(void)
{
    enum { BLOCK = 4096 };
    int descriptor = open(".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return;
    if (fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, BLOCK) == 0)
        report(GOOD, "long recordings", NULL, "--keep-last and --serve can free old code in this folder");
    else
        report(LIMITED, "long recordings", "record to ext4, XFS, Btrfs or tmpfs with -o",
               "--keep-last and --serve cannot free old code in this folder: %s", strerror(errno));
    close(descriptor);
}

static void check_perf_program(void)
{
    const char *topic = "perf program";
    char *perf = program_find("perf");
    struct stat namespace;
    if (perf)
        report(GOOD, topic, NULL, "%s", perf);
    else
        report(LIMITED, topic, "install linux-perf (Debian), linux-tools-generic (Ubuntu) or perf",
               "not installed; only 'jitspy inject' needs it");
    free(perf);
    if (access("/tmp", W_OK) != 0)
        report(LIMITED, "perf map", "use 'jitspy inject', or mount a tmpfs on /tmp",
               "/tmp is not writable, so perf top shows no names");
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != FIRST_PID_NAMESPACE)
        report(LIMITED, "pid namespace", "record from in here, or use 'jitspy inject --dumps'",
               "perf inject outside ignores the dumps of processes in here");
}

static int run(int argc, char **argv)
{
    options_parse(&doctor_command, (const struct option_row[]){{0}}, argc, argv);
    bool library = check_library(), proc = check_proc();
    bool perf = check_perf_sampler(), builtin = check_builtin_sampler();
    check_outside(perf);
    check_watcher();
    check_holes();
    check_perf_program();
    if (!library || !proc || !(perf || builtin)) {
        puts("\n'jitspy record' cannot work here.");
        return 1;
    }
    printf("\n'jitspy record' works here, with the %s sampler.\n", perf ? "perf" : "built-in");
    return 0;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what works on this machine, and how to mend what does not",
    .details = "Exits with 0 if 'jitspy record' can work here, and with 1 if not.\n",
    .examples = "  jitspy doctor\n",
    .run = run,
};
