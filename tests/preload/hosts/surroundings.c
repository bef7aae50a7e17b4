/* Hosts that change their descriptors, folders, user, namespaces, filters and limits while we watch. */
#include "tests/preload/hosts/host.h"
#include "tests/support/filter.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DESCRIPTORS = 1024, NOBODY = 65534 };

static void limit(int resource, rlim_t value)
{
    MUST(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

static void close_all(void)
{
    uint8_t *area = host_begin();
    SHOW(syscall(SYS_close_range, 3, ~0U, 0));
    host_go_on(area);
}

/* Every descriptor becomes the host's file, which must stay empty, and they must all stay open. */
static void dup2_over_all(void)
{
    limit(RLIMIT_NOFILE, 2 * DESCRIPTORS);
    uint8_t *area = host_begin();
    int own = open("own", O_RDWR | O_CREAT | O_TRUNC, 0600), first = own + 2; /* one for the truth */
    for (int fd = first; fd < DESCRIPTORS; fd++)
        MUST(dup2(own, fd) == fd);
    host_go_on(area);
    toy_sleep(300);
    struct stat status;
    for (int fd = first; fd < DESCRIPTORS; fd++)
        MUST(fstat(fd, &status) == 0 && status.st_size == 0 && lseek(fd, 0, SEEK_CUR) == 0);
    for (int fd = first; fd < DESCRIPTORS; fd++)
        close(fd);
}

/* open() gives the lowest free number at every moment, which programs that redirect stdio rely on. */
static void lowest_descriptor(void)
{
    uint8_t *area = toy_map(MIB, RWX);
    MUST(close(STDIN_FILENO) == 0);
    for (size_t i = 0; i < 200; i++) {
        toy_run(toy_write(area + i * TOY_SLOT, i + 1), 0);
        for (uint64_t end = toy_now() + 1000000; toy_now() < end;)
            MUST(open("/dev/null", O_RDONLY) == STDIN_FILENO && close(STDIN_FILENO) == 0);
    }
}

static void with_chdir(void)
{
    MUST(chdir("/usr") == 0);
    uint8_t *area = host_begin();
    MUST(chdir("/") == 0);
    host_go_on(area);
}

static void with_chroot(void)
{
    uint8_t *area = host_begin();
    host_needs(chroot(".") == 0, "root");
    const char *truth = getenv("TOY_TRUTH");
    if (truth)
        setenv("TOY_TRUTH", strrchr(truth, '/'), 1);
    host_go_on(area);
}

static void drop_privileges(void)
{
    uint8_t *area = host_begin();
    host_needs(setgroups(0, NULL) == 0, "root");
    MUST(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    host_go_on(area);
}

static void not_dumpable(void)
{
    uint8_t *area = host_begin();
    SHOW(prctl(PR_SET_DUMPABLE, 0));
    host_go_on(area);
}

/* The kernel refuses these to a process with a second thread. */
static void with_unshare(void)
{
    uint8_t *area = host_begin();
    SHOW(unshare(CLONE_VM));
    SHOW(syscall(SYS_unshare, CLONE_THREAD));
    host_needs(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0, "user namespaces");
    host_go_on(area);
}

/* After this one the kernel lets no thread start. */
static void new_pid_namespace(void)
{
    uint8_t *area = host_begin();
    host_needs(unshare(CLONE_NEWPID) == 0, "root");
    host_go_on(area);
}

static void with_setns(void)
{
    uint8_t *area = host_begin();
    int fd = open("/proc/self/ns/mnt", O_RDONLY);
    SHOW(setns(-1, 0));
    host_needs(setns(fd, CLONE_NEWNS) == 0, "root");
    host_go_on(area);
}

static void load_through_prctl(scmp_filter_ctx filter)
{
    static struct sock_filter program[BPF_MAXINSNS];
    int fd = memfd_create("filter", 0);
    MUST(seccomp_export_bpf(filter, fd) == 0);
    struct sock_fprog whole = {pread(fd, program, sizeof program, 0) / sizeof *program, program};
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &whole) == 0);
}

/* Words: the calls to deny and those to kill on. Before any code, through prctl. */
static void filter_first(void)
{
    load_through_prctl(filter_new(scenario_word(0), scenario_word(1)));
    host_go_on(host_begin());
}

/* The same while we watch, through seccomp(2), for all threads. */
static void filter_later(void)
{
    uint8_t *area = host_begin();
    scmp_filter_ctx filter = filter_new(scenario_word(0), scenario_word(1));
    MUST(seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) == 0);
    filter_load(filter);
    host_go_on(area);
}

/* Kills on every call but the few that the host itself makes. Word: 1 to install it while we watch. */
static void allowlist(void)
{
    const int allowed[] = {SYS_mmap,          SYS_mprotect,        SYS_write,
                           SYS_clock_gettime, SYS_clock_nanosleep, SYS_exit_group};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    uint8_t *area = scenario_number(0, 0) ? host_begin() : NULL;
    for (size_t i = 0; i < sizeof allowed / sizeof *allowed; i++)
        MUST(seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0) == 0);
    MUST(seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) == 0 && seccomp_load(filter) == 0);
    host_go_on(area ? area : host_begin());
}

static void compile_much(uint8_t *area)
{
    for (size_t i = 0; i < MIB / TOY_SLOT; i++)
        toy_spin(toy_write(area + i * TOY_SLOT, i + 1), 0);
    toy_sleep(100);
    say("compiled");
}

static void much_code(void)
{
    compile_much(toy_map(MIB, RWX));
}

/* Word: the limit in bytes. To pass it is SIGXFSZ. */
static void file_size_limit(void)
{
    limit(RLIMIT_FSIZE, scenario_number(0, 0));
    much_code();
}

static void descriptor_limit(void)
{
    limit(RLIMIT_NOFILE, 0);
    much_code();
}

/* There is room for the host's own area, and for nothing more. */
static void address_space_limit(void)
{
    char text[64] = "";
    int fd = open("/proc/self/statm", O_RDONLY);
    MUST(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    limit(RLIMIT_AS, strtoul(text, NULL, 10) * toy_page() + MIB + toy_page());
    much_code();
}

SCENARIO_MAIN(PLAY(close_all), PLAY(dup2_over_all), PLAY(lowest_descriptor), PLAY(with_chdir),
              PLAY(with_chroot), PLAY(drop_privileges), PLAY(not_dumpable), PLAY(with_unshare),
              PLAY(new_pid_namespace), PLAY(with_setns), PLAY(filter_first), PLAY(filter_later),
              PLAY(allowlist), PLAY(much_code), PLAY(file_size_limit), PLAY(descriptor_limit),
              PLAY(address_space_limit))
