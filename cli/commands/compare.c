/* jitspy compare: records two commands in alternation until it can say whether the second is slower. */
#include "cli/commands/gate.h"
#include "cli/files.h"
#include "cli/output.h"
#include "cli/record/child.h"
#include "cli/record/source.h"
#include "cli/terminal.h"

#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_BUDGET (60 * SECOND)

/* More samples decide sooner, and what they cost falls on both sides alike. */
enum { PERF_FREQUENCY = 997 };

static const int stop_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
static const char *const side_names[SIDES] = {[BEFORE] = "before", [AFTER] = "after"};
static const char *const sampler_names[] = {"auto", "perf", "builtin"};

struct contest {
    struct gate gate;
    const char *commands[SIDES];
    const char *keep; /* a folder, or NULL */
    uint64_t budget;
    int sampler;
    char *frequency;
};

/* The temporary folder of the run in hand, or NULL. */
static char *scratch;

static bool is_any_file(const char *name)
{
    (void)name;
    return true;
}

static void remove_scratch(void)
{
    if (scratch) {
        folder_move(scratch, NULL, is_any_file);
        rmdir(scratch);
    }
    free(scratch);
    scratch = NULL;
}

/* The caller frees it. */
static char *place_recording(const struct contest *contest, enum side side, size_t round)
{
    if (!contest->keep) {
        char *name = format_text("%s/jitspy-compare.XXXXXX", temporary_folder());
        if (!(scratch = mkdtemp(name)))
            fail("cannot create %s: %s", name, strerror(errno));
    }
    return format_text("%s/%s-%zu.data", contest->keep ? contest->keep : scratch, side_names[side], round);
}

/* One that is pending, or 0. */
static int stop_signal(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        if (sigismember(&pending, stop_signals[i]) && !signal_is_ignored(stop_signals[i]))
            return stop_signals[i];
    return 0;
}

/* Returns its status from wait, and leaves signals blocked. One that asks us to stop goes to the command
 * first, and ends us once that has ended, however it did. */
static int run_to_end(const char *const *argv)
{
    struct child child;
    int error = child_fork(&child, (char *const *)argv), stop = 0;
    if (error || (error = child_release(&child)))
        fail("cannot start the recorder: %s", strerror(-error));
    while (!child.ended) {
        poll(&(struct pollfd){.fd = child.signals, .events = POLLIN}, 1, -1);
        stop = stop ? stop : stop_signal();
        child_tend(&child);
    }
    close(child.signals);
    if (stop) {
        remove_scratch();
        exit(child_mirror(&(struct child){.status = W_EXITCODE(0, stop)}));
    }
    return child.status;
}

/* The environment's size moves a program's stack and heap, which can change a function's speed.
 * Left alone, it would do so alike in each run of a side, and pass for a difference between the sides. */
static void shift_layout(void)
{
    enum { LONGEST_PADDING = 4096 };
    char *padding = format_text("%*s", (int)(monotonic_now() / MICROSECOND % LONGEST_PADDING), "");
    setenv("JITSPY_PADDING", padding, true);
    free(padding);
}

static void record_side(struct contest *contest, enum side side, size_t round)
{
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    const char *command = contest->commands[side];
    char *path = place_recording(contest, side, round);
    shift_layout();
    /* Standard output is for the verdict, and no run may use up another's input. */
    char *script = format_text("exec >&2 </dev/null; %s", command);
    int status = run_to_end((const char *[]){"/proc/self/exe", "record", "-q", "-o", path, "-F",
                                             contest->frequency, "--sampler", sampler_names[contest->sampler],
                                             "--", "/bin/sh", "-c", script, NULL});
    if (WIFSIGNALED(status))
        fail("run %zu of the %s command was killed by signal %d: %s", round, side_names[side],
             WTERMSIG(status), command);
    if (status)
        fail("run %zu of the %s command ended with status %d: %s", round, side_names[side],
             WEXITSTATUS(status), command);
    gate_load(&contest->gate, side, path);
    remove_scratch();
    sigprocmask(SIG_SETMASK, &mask, NULL);
    free(script);
    free(path);
}

static struct comparison run_rounds(struct contest *contest)
{
    uint64_t start = monotonic_now();
    for (size_t round = 1;; round++) {
        /* Each side goes first in turn, so that a steady drift cancels. */
        record_side(contest, round % 2 ? BEFORE : AFTER, round);
        record_side(contest, round % 2 ? AFTER : BEFORE, round);
        uint64_t spent = monotonic_now() - start;
        bool is_last = round == MOST_RUNS || spent + spent / round > contest->budget;
        if (isatty(STDERR_FILENO))
            say("round %zu is done, after %.0f s of %.0f", round, seconds_of(spent),
                seconds_of(contest->budget));
        double false_alarms = false_alarms_after(round, is_last);
        if (false_alarms == 0)
            continue;
        struct comparison comparison = gate_compare(&contest->gate, false_alarms);
        if (is_last || comparison.is_settled)
            return comparison;
        comparison_free(&comparison);
    }
}

static int run(int argc, char **argv)
{
    struct contest contest = {.gate = GATE_DEFAULTS, .budget = DEFAULT_BUDGET};
    const struct option_row options[] = {
        {0, "budget", OPTION_DURATION, &contest.budget, "TIME", "start no round that would end later (60s)"},
        {0, "sampler", OPTION_CHOICE, &contest.sampler, "auto|perf|builtin",
         "auto is perf where the kernel allows it"},
        {0, "keep", OPTION_TEXT, &contest.keep, "DIR", "keep the recordings in this new folder"},
        GATE_OPTIONS(contest.gate),
        {0},
    };
    int first = options_parse(&compare_command, options, argc, argv);
    if (argc - first != SIDES || !*argv[first] || !*argv[first + 1])
        misuse("name two shell commands, each in quotes: the one from before the change, and the one from "
               "after it");
    if (contest.gate.input.request.time != TIME_RUNNING)
        misuse("compare records only running time; for waits, use 'record --wall' and 'diff --time'");
    contest.commands[BEFORE] = argv[first];
    contest.commands[AFTER] = argv[first + 1];
    contest.gate.alternated = true;
    gate_check(&contest.gate);
    if (contest.gate.flame)
        output_check(contest.gate.flame);
    if (contest.keep && mkdir(contest.keep, 0777) != 0)
        fail("cannot create %s: %s", contest.keep, strerror(errno));
    atexit(remove_scratch);
    bool by_perf = contest.sampler != SAMPLER_BUILTIN && perf_source.check() == 0;
    contest.frequency = format_text("%u", by_perf ? PERF_FREQUENCY : (unsigned)(SECOND / tick_period()));
    struct comparison comparison = run_rounds(&contest);
    free(contest.frequency);
    return gate_finish(&contest.gate, &comparison);
}

const struct command compare_command = {
    .name = "compare",
    .summary = "Run two versions in alternation, and name the function that became slower",
    .operands = "BEFORE AFTER",
    .details =
        "Each is a shell command that does the same work, best in a second or two. They are recorded in\n"
        "turns until the verdict is clear or the budget ends. Their output goes to standard error.\n",
    .examples = "  jitspy compare 'node old/bench.js' 'node new/bench.js'\n"
                "  jitspy compare --fail-above 5 --budget 2m 'cd old && ./bench' 'cd new && ./bench'\n",
    .run = run,
};
