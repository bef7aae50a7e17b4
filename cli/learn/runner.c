/* The program loops for ever, so a template needs no input or output. We follow the dumps of its processes,
 * and stop them once no new code with its constants comes. */
#include "cli/learn/runner.h"

#include "cli/files.h"
#include "cli/record/child.h"
#include "cli/record/environment.h"
#include "cli/terminal.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_INTERVAL (50 * MILLISECOND)
/* CPU time of the program with no news. The first is longer than the library takes to write what it sees. */
#define STILL_WITH_ALL (400 * MILLISECOND)
#define STILL_WITH_SOME (2 * SECOND)

enum { SHOWN_OUTPUT = 1000, FEWEST_FUNCTIONS = 20, FILE_AGE = 60 /* seconds */ };

struct followed_dump {
    const struct calibration *calibration;
    int pid;
    struct code_timeline timeline;
    uint8_t constants[CALIBRATION_FUNCTIONS]; /* how many of each function's were seen, up to 2 */
    unsigned functions;                       /* that have 2 */
    bool has_news;
    uint64_t news_time; /* on the process's CPU clock */
};

struct run {
    const struct runner_setup *setup;
    struct trial *trial;
    char *folder, *log;
    sigset_t signals, old_mask;
    uint64_t deadline;
    pid_t pid; /* and process group */
    bool has_ended;
    int status, signal;
    struct VEC(struct followed_dump *) dumps;
};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)status, (void)kind, (void)where;
    remove(path);
    return 0;
}

static void end_group(struct run *run)
{
    if (run->pid <= 0)
        return;
    kill(-run->pid, SIGKILL);
    while (waitpid(-run->pid, NULL, 0) > 0)
        continue;
    run->pid = 0;
}

static void clean_up(struct run *run)
{
    end_group(run);
    nftw(run->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    vec_each (dump, &run->dumps) {
        timeline_free(&(*dump)->timeline);
        free(*dump);
    }
    vec_free(&run->dumps);
    free(run->folder);
    free(run->log);
    if (run->signal)
        raise(run->signal);
    sigprocmask(SIG_SETMASK, &run->old_mask, NULL);
}

/* Also shows how the program's output began. */
PRINTF_LIKE(2, 3) _Noreturn static void give_up(struct run *run, const char *format, ...)
{
    va_list args;
    struct contents log = {0};
    end_group(run);
    va_start(args, format);
    if (!run->signal)
        say_list(format, args);
    va_end(args);
    if (!run->signal && !contents_map(run->log, &log) && log.size)
        say("it printed:\n%.*s", (int)MIN(log.size - (log.bytes[log.size - 1] == '\n'), SHOWN_OUTPUT),
            log.bytes);
    contents_free(&log);
    clean_up(run);
    exit(1);
}

_Noreturn static void become(const struct run *run, char *const *argv, bool is_build)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int log = open(run->log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    if (!is_build) {
        environment_preload(run->setup->library);
        environment_settings(run->folder);
        must(setenv("JITSPY_NAMES", "scan", true) | setenv("JITSPY_UNWIND", "off", true) |
             unsetenv("JITSPY_CODE") | unsetenv("JITSPY_RECORDER"));
    }
    sigprocmask(SIG_SETMASK, &run->old_mask, NULL);
    if (!is_build || chdir(run->folder) == 0)
        execvp(argv[0], argv);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", argv[0], strerror(errno));
    _exit(127);
}

static void start(struct run *run, char *const *argv, bool is_build)
{
    fflush(NULL);
    run->has_ended = false;
    if ((run->pid = fork()) < 0)
        give_up(run, "cannot start a process: %s", strerror(errno));
    if (!run->pid)
        become(run, argv, is_build);
    setpgid(run->pid, run->pid);
}

/* Returns whether the command is still running, and has time left. It stays a zombie, so that the number of
 * its group is ours until end_group. */
static bool pause_briefly(struct run *run)
{
    int signal = sigtimedwait(&run->signals, NULL, &(struct timespec){0, POLL_INTERVAL});
    if (signal > 0) {
        run->signal = signal;
        give_up(run, "interrupted");
    }
    siginfo_t info = {0};
    waitid(P_PID, run->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    run->has_ended = info.si_pid;
    run->status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
    return !run->has_ended && monotonic_now() < run->deadline;
}

static void build(struct run *run, char *command)
{
    start(run, (char *[]){"/bin/sh", "-c", command, NULL}, true);
    while (pause_briefly(run))
        continue;
    if (!run->has_ended || run->status)
        give_up(run, "the calibration program could not be built with '%s'%s", command,
                run->has_ended ? "" : " in time: raise --timeout");
    end_group(run);
}

static void start_program(struct run *run, const char *path)
{
    struct VEC(char *) words = {0};
    bool is_placed = false;
    for (char *const *word = run->setup->argv; *word; word++) {
        struct bytes text = {0};
        const char *rest = *word;
        for (const char *mark; (mark = strstr(rest, "{}")); rest = mark + 2, is_placed = true)
            must(bytes_printf(&text, "%.*s%s", (int)(mark - rest), rest, path));
        must(bytes_printf(&text, "%s", rest) ?: vec_push(&words, (char *)text.items));
    }
    must((is_placed ? 0 : vec_push(&words, format_text("%s", path))) ?: vec_push(&words, NULL));
    start(run, words.items, false);
    vec_each (word, &words)
        free(*word);
    vec_free(&words);
}

static int take_record(void *context, const struct jitdump_record *record)
{
    struct followed_dump *dump = context;
    struct sites sites = {0};
    if (record->kind == JITDUMP_LOAD)
        sites_find(&sites, dump->calibration, record->load.code);
    vec_each (site, &sites) {
        uint8_t *seen = &dump->constants[site->function];
        dump->functions += *seen < 2 && ++*seen == 2;
        dump->has_news = true;
    }
    vec_free(&sites);
    return 0;
}

static struct followed_dump *dump_of(struct run *run, int pid)
{
    vec_each (dump, &run->dumps)
        if ((*dump)->pid == pid)
            return *dump;
    struct followed_dump *dump = zeroed(1, sizeof *dump);
    *dump = (struct followed_dump){&run->trial->calibration, pid, .timeline = {take_record, .context = dump}};
    must(vec_push(&run->dumps, dump));
    return dump;
}

static void read_dump(const struct run *run, struct followed_dump *dump)
{
    char *path = format_text("%s/jit-%d.dump", run->folder, dump->pid);
    FILE *file = fopen(path, "re");
    struct bytes bytes = {0};
    if (file && fseeko(file, (off_t)dump->timeline.offset, SEEK_SET) == 0) {
        for (size_t got = 1; got; bytes.count += got) {
            must(vec_reserve(&bytes, BUFSIZ));
            got = fread(bytes.items + bytes.count, 1, bytes.capacity - bytes.count, file);
        }
        timeline_feed(&dump->timeline, bytes.items, bytes.count);
    }
    if (file)
        fclose(file);
    vec_free(&bytes);
    free(path);
}

/* Returns the dump that has the most functions, or NULL if none has any. */
static struct followed_dump *read_dumps(struct run *run)
{
    struct followed_dump *best = NULL;
    DIR *folder = opendir(run->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, "jit-", 4) != 0)
            continue;
        struct followed_dump *dump = dump_of(run, (int)strtol(entry->d_name + 4, NULL, 10));
        read_dump(run, dump);
        if (dump->functions > (best ? best->functions : 0))
            best = dump;
    }
    if (folder)
        closedir(folder);
    return best;
}

static bool has_settled(struct followed_dump *dump)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(dump->pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return false;
    if (dump->has_news)
        dump->news_time = nanoseconds(time);
    dump->has_news = false;
    uint64_t needed = dump->functions == CALIBRATION_FUNCTIONS ? STILL_WITH_ALL : STILL_WITH_SOME;
    return dump->functions >= FEWEST_FUNCTIONS && nanoseconds(time) >= dump->news_time + needed;
}

static void watch(struct run *run)
{
    const char *name = run->setup->argv[0];
    struct followed_dump *dump = NULL;
    while (pause_briefly(run) && !((dump = read_dumps(run)) && has_settled(dump)))
        continue;
    if (run->has_ended)
        give_up(run, "%s ended with status %d, but the calibration program must run until it is stopped",
                name, run->status);
    if (!dump || dump->functions < FEWEST_FUNCTIONS)
        give_up(
            run,
            "in %.0f s, %s generated code for %u of the %d calibration functions. Turn its JIT on, or raise "
            "--timeout. A JIT that keeps constants outside its instructions cannot be learned",
            (double)run->setup->timeout / SECOND, name, dump ? dump->functions : 0, CALIBRATION_FUNCTIONS);
    kill(-run->pid, SIGSTOP);
    read_dump(run, dump);
    int error = memory_copy_take(&run->trial->memory, dump->pid);
    if (error)
        give_up(run, "cannot copy the memory of %s: %s", name,
                error == -E2BIG ? "more than 4 GiB are resident" : strerror(-error));
    trial_find_code(run->trial, &dump->timeline);
}

void runner_run(const struct runner_setup *setup, struct trial *trial)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    const struct calibration *calibration = &trial->calibration;
    struct run run = {setup, trial, .deadline = monotonic_now() + setup->timeout};
    sigemptyset(&run.signals);
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        if (!signal_is_ignored(ending[i]))
            sigaddset(&run.signals, ending[i]);
    sigprocmask(SIG_BLOCK, &run.signals, &run.old_mask);
    signal(SIGCHLD, SIG_DFL);
    /* The runtime may change its folder. */
    const char *temporary = temporary_folder();
    run.folder = format_text("%s/jitspy-learn.XXXXXX", *temporary == '/' ? temporary : "/tmp");
    if (!mkdtemp(run.folder))
        fail("cannot create %s: %s", run.folder, strerror(errno));
    run.log = format_text("%s/.output", run.folder);

    char *source = format_text("%s/%s", run.folder, calibration->file);
    char *program = format_text("%s/%s", run.folder, calibration->run ?: calibration->file);
    int error = contents_save(source, calibration->text.items, calibration->text.count);
    if (error)
        give_up(&run, "cannot write %s: %s", source, strerror(-error));
    /* A cache of compiled code may pass over a file so new that it could be half written. */
    struct timespec earlier = {time(NULL) - FILE_AGE, 0};
    utimensat(AT_FDCWD, source, (struct timespec[]){earlier, earlier}, 0);
    if (calibration->build)
        build(&run, calibration->build);
    start_program(&run, program);
    free(source);
    free(program);
    watch(&run);
    clean_up(&run);
}
