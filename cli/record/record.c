/* jitspy record: runs a command under the library, or attaches to a process, and samples it. */
#include "cli/record/record.h"

#include "cli/files.h"
#include "cli/program.h"
#include "cli/record/attach.h"
#include "cli/record/child.h"
#include "cli/record/environment.h"
#include "cli/record/seal.h"
#include "cli/record/source.h"
#include "cli/terminal.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* A sample costs its thread some 20 us in a virtual machine: 0.5% at this rate, which is no round number. */
enum { DEFAULT_FREQUENCY = 249, MAX_FREQUENCY = 20000 };
/* A server also pays for perf's timer at each context switch, which leaves less of 1% for samples. */
enum { DEFAULT_ATTACHED_FREQUENCY = 49 };
/* A stop costs 200 to 300 us. The first rate gives a brief recording enough samples, and the second lasts. */
enum { DEFAULT_OUTSIDE_FREQUENCY = 99, LASTING_STOP_FREQUENCY = 19 };

/* As env and timeout have them. */
enum { EXIT_CANNOT_RECORD = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* Time that the samples do not show is worth a word from this much on, if it is also a third of all. */
#define NOTABLE_TIME (500 * MILLISECOND)

struct session {
    const struct record_request *request;
    struct source *source;
    struct recording_writer *writer;
    struct hosts *hosts;
    struct collector *collector;
    struct windows *windows;
    struct child child;
    struct attachment attachment;
    struct range window;
    bool sees_all; /* nothing that we know of keeps the command's time out of the samples */
};

struct record_request record_defaults(void)
{
    return (struct record_request){.output = RECORDING_DEFAULT,
                                   .frequency = FREQUENCY_UNSET,
                                   .max_mib = DEFAULT_MAX_MIB,
                                   .duration = NEVER,
                                   .windows.keep_last = NEVER};
}

void record_check(const struct record_request *request)
{
    if (!*request->argv && !request->pid)
        misuse("a command to record is needed, as in 'jitspy record -- node app.js', or a process: -p PID");
    if (*request->argv && request->pid)
        misuse("give a command or -p, not both; --duration ends the recording of a process");
    if (request->pid && request->sampler == SAMPLER_BUILTIN)
        misuse("the built-in sampler needs a command: -p puts nothing into a process");
    if (request->frequency != FREQUENCY_UNSET && (!request->frequency || request->frequency > MAX_FREQUENCY))
        misuse("--frequency takes 1 to %d, not %u", MAX_FREQUENCY, request->frequency);
    if (!request->duration || !request->max_mib)
        misuse("--%s must be more than 0", request->duration ? "max-size" : "duration");
    const char *first = *request->argv ?: "", *port = strrchr(first, ':') ?: first;
    if (request->windows.serve && *first && !port[strspn(port, ":0123456789")])
        misuse("--serve takes no address: write '--listen %s'", first);
}

static struct record_request parse_request(int argc, char **argv)
{
    struct record_request request = record_defaults();
    const struct option_row rows[] = {
        {'o', "output", OPTION_TEXT, &request.output, "DIR",
         "the recording (default: " RECORDING_DEFAULT ")"},
        SAMPLING_OPTIONS(request),
        {0, "with-source", OPTION_SWITCH, &request.with_source, NULL,
         "keep the text of the sampled source files"},
        {'q', "quiet", OPTION_SWITCH, &request.quiet, NULL, "leave out the closing summary and advice"},
        {0, "delay", OPTION_DURATION, &request.delay, "SECONDS",
         "start sampling this long after the command"},
        {0, "duration", OPTION_DURATION, &request.duration, "SECONDS",
         "finish the recording after this long; the command runs on"},
        {0, "max-size", OPTION_COUNT, &request.max_mib, "MIB",
         "finish it when the samples take this much (default: 1024)"},
        WINDOW_OPTIONS(request.windows),
        {0},
    };
    request.argv = argv + options_parse(&record_command, rows, argc, argv);
    record_check(&request);
    return request;
}

static uint64_t period_of(const struct record_request *request, unsigned by_default)
{
    return SECOND / (request->frequency == FREQUENCY_UNSET ? by_default : request->frequency);
}

static unsigned lasting_frequency(const struct record_request *request, bool by_stops)
{
    if (!request->pid && !by_stops)
        return DEFAULT_FREQUENCY;
    /* `top` shows only the last few seconds, and with waits few of the visits find a thread running. */
    if (request->windows.viewer || request->with_waits)
        return DEFAULT_OUTSIDE_FREQUENCY;
    return by_stops ? LASTING_STOP_FREQUENCY : DEFAULT_ATTACHED_FREQUENCY;
}

static struct source *open_source(struct session *session)
{
    const struct record_request *request = session->request;
    if (request->with_waits && poller_check()) {
        say("--wall cannot work here: this kernel does not show a thread's schedstat and syscall in /proc");
        return NULL;
    }
    if (request->pid && !attachment_open(&session->attachment, request->pid, request->sampler))
        return NULL;
    bool stops_all = session->attachment.stopping == STOP_ALL;
    uint64_t period = period_of(request, lasting_frequency(request, stops_all));
    struct source *source = request->pid
                                ? source_open_kind(stops_all ? &ptrace_source : &attached_perf_source, period)
                                : source_open(request->sampler, period);
    if (source && request->frequency != FREQUENCY_UNSET && source->period > period)
        say("this kernel gives the %s sampler at most %u samples a second", source->kind->name,
            (unsigned)(SECOND / source->period));
    return source;
}

/* A command that cannot load the library still runs: its children may, and perf samples it all the same. */
static bool preload(struct session *session)
{
    char *library = library_find();
    if (!library)
        return false;
    const char *name = session->request->argv[0];
    char *path = program_find(name);
    struct obstacle obstacle = path ? program_obstacle(path, library) : (struct obstacle){0};
    if (obstacle.cause) {
        say("%s %s: %s. To see all of it, %s.", name, obstacle.cause,
            session->source->kind == &perf_source ? "any code that it generates has no names"
                                                  : "the built-in sampler cannot sample it",
            obstacle.remedy);
        session->sees_all = false;
    }
    if (!obstacle.refuses_preload)
        environment_preload(library);
    free(path);
    free(library);
    return true;
}

static void open_window(struct session *session)
{
    const struct record_request *request = session->request;
    uint64_t start = monotonic_now() + request->delay;
    session->window = (struct range){start, request->duration == NEVER ? NEVER : start + request->duration};
}

static void open_poller(struct session *session)
{
    const struct record_request *request = session->request;
    session->source->poller = poller_open(&(struct poller_setup){
        session->child.pid, session->window, period_of(request, DEFAULT_OUTSIDE_FREQUENCY),
        period_of(request, lasting_frequency(request, true)), request->with_waits,
        request->pid ? session->hosts : NULL, session->attachment.stopping, session->attachment.has_perf});
}

/* These two return 0 or an exit status. */
static int start_attached(struct session *session)
{
    int error = child_adopt(&session->child, (pid_t)session->attachment.pid);
    if (error) {
        say("cannot wait for signals: %s", strerror(-error));
        return EXIT_CANNOT_RECORD;
    }
    environment_adopt();
    hosts_start(session->hosts);
    open_window(session);
    open_poller(session);
    if (!source_attach(session->source, session->child.pid, session->window))
        return EXIT_CANNOT_RECORD;
    if (session->window.end == NEVER && isatty(STDERR_FILENO))
        say("recording process %d; Ctrl-C ends the recording, and not the process", session->child.pid);
    return 0;
}

static int start_command(struct session *session)
{
    const struct record_request *request = session->request;
    hosts_listen(session->hosts);
    int error = child_fork(&session->child, request->argv);
    if (error) {
        say("cannot start a process: %s", strerror(-error));
        return EXIT_CANNOT_RECORD;
    }
    open_window(session);
    if (!source_attach(session->source, session->child.pid, session->window)) {
        child_cancel(&session->child);
        return EXIT_CANNOT_RECORD;
    }
    if (session->source->inbox)
        hosts_share_sample_ring(session->hosts, inbox_descriptor(session->source->inbox));
    hosts_start(session->hosts);
    error = child_release(&session->child);
    if (error)
        say("cannot run %s: %s", request->argv[0], strerror(-error));
    else if (request->with_waits)
        open_poller(session);
    return !error ? 0 : error == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* `source` and `hosts` may be NULL. */
static void await(struct child *child, const struct source *source, const struct hosts *hosts)
{
    struct waits waits = {0};
    must(vec_push(&waits, (struct pollfd){.fd = child->signals, .events = POLLIN}));
    if (source) {
        must(vec_push(&waits, (struct pollfd){.fd = hosts_descriptor(hosts), .events = POLLIN}));
        must(vec_append(&waits, source->waits.items, source->waits.count));
    }
    poll(waits.items, waits.count, source ? (int)(source_interval(source) / MILLISECOND) : -1);
    vec_free(&waits);
    child_tend(child);
    child->ended |= child->is_foreign && source && !poller_has_root(source->poller);
}

static void hear(void *context, const struct host_news *news)
{
    struct session *session = context;
    collector_hear(session->collector, news, source_drain(session->source, session->collector));
}

/* Returns the CPU time that was recorded. */
static uint64_t sample(struct session *session)
{
    /* Code that ran just before the end needs this long to reach its dump. */
    const uint64_t grace = 300 * MILLISECOND, limit = (uint64_t)session->request->max_mib << 20;
    struct source *source = session->source;
    struct collector *collector = session->collector =
        collector_open(session->writer, session->hosts, limit, source->kind->follows_tasks);
    /* Of processes that we have attached to, this must come before their samples. */
    hosts_drain(session->hosts, hear, session);
    if (source->poller)
        poller_start(source->poller);
    uint64_t end = session->window.end == NEVER ? NEVER : session->window.end + grace;
    for (uint64_t now = 0; !session->child.ended && now < end && recording_size(session->writer) < limit;) {
        await(&session->child, source, session->hosts);
        hosts_drain(session->hosts, hear, session);
        now = source_drain(source, collector);
        collector_work(collector, now);
        windows_tend(session->windows, now, child_take_usr2(&session->child));
        /* It could drop nothing any more, and would serve empty profiles. */
        if (session->windows && recording_has_failed(session->writer))
            break;
    }
    if (source->poller) {
        poller_stop(source->poller);
        source_drain(source, collector);
    }
    hosts_stop(session->hosts);
    collector_work(collector, NEVER);
    uint64_t recorded = collector_close(collector);
    if (recording_size(session->writer) >= limit) {
        say("the samples take %u MiB, so the recording ends here: raise --max-size, or lower -F",
            session->request->max_mib);
        session->sees_all = false;
    }
    return recorded;
}

static uint64_t duration_of(struct timeval time)
{
    return time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
}

static void explain_missing_time(const struct rusage *usage, uint64_t explained, bool builtin)
{
    uint64_t user = duration_of(usage->ru_utime), kernel = duration_of(usage->ru_stime);
    if (kernel > NOTABLE_TIME && kernel > user / 2)
        say("%.0f%% of the command's CPU time was in the kernel, which is not sampled",
            100.0 * (double)kernel / (double)(user + kernel));
    if (builtin && user > explained + NOTABLE_TIME && explained < user / 3 * 2)
        say("%.1f s of %.1f s in user mode have no samples. The built-in sampler misses programs that are "
            "static, setuid or started with a cleared environment, threads that libc did not start, and on a "
            "busy machine tasks shorter than a tick",
            (double)(user - explained) / SECOND, (double)user / SECOND);
}

static void finish(struct session *session, uint64_t recorded)
{
    bool builtin = session->source->kind == &builtin_source;
    struct source_losses losses = source_close(session->source);
    recording_dropped(session->writer, losses.samples);
    if (session->sees_all && session->child.ended)
        explain_missing_time(&session->child.usage, recorded + losses.time, builtin);
}

/* At the end, since a file may come late, and here, since each process would repeat it. */
static void explain_missing_hints(void)
{
    char *list = format_text("%s", getenv("JITSPY_HINTS") ?: ""), *rest = list;
    for (const char *file; (file = strsep(&rest, ":"));)
        if (*file && !strstr(file, "%p") && access(file, R_OK) != 0)
            say("cannot read the hint file %s: %s", file, strerror(errno));
    free(list);
}

int record_run(const struct record_request *request)
{
    struct session session = {.request = request,
                              .sees_all = !request->pid && !request->delay && request->duration == NEVER};
    environment_hints(&request->hints);
    if (!(session.source = open_source(&session))) {
        attachment_close(&session.attachment);
        return EXIT_CANNOT_RECORD;
    }
    unsigned frequency = (SECOND + session.source->period / 2) / session.source->period;
    struct recording_setup setup = {session.source->kind->name, frequency,
                                    session.attachment.argv ?: request->argv};
    int status = EXIT_CANNOT_RECORD;
    if (windows_open(&session.windows, &request->windows, (uint64_t)request->max_mib << 20,
                     request->with_source) &&
        (request->pid || preload(&session)) && (session.writer = recording_create(request->output, &setup))) {
        environment_settings(recording_jit_folder(session.writer));
        session.hosts = hosts_open(recording_jit_folder(session.writer));
        status = request->pid ? start_attached(&session) : start_command(&session);
    }
    attachment_close(&session.attachment);
    if (status) {
        hosts_close(session.hosts);
        source_close(session.source);
        if (session.writer)
            recording_discard(session.writer);
        windows_close(session.windows, 0);
        return status;
    }
    recording_keep(session.writer);
    const struct window_viewer *viewer = request->windows.viewer;
    session.child.keeps_usr2 = session.windows && !viewer;
    windows_start(session.windows, session.writer, request->output);
    finish(&session, sample(&session));
    uint64_t end = MIN(session.window.end, monotonic_now());
    hosts_close(session.hosts);
    int error = recording_finish(session.writer);
    windows_close(session.windows, end);
    if (!viewer)
        error = recording_seal(request->output, request->with_source, request->quiet) ?: error;
    while (!session.child.ended && !request->pid)
        await(&session.child, NULL, NULL);
    explain_missing_hints();
    status = request->pid || (viewer && viewer->has_quit) ? 0 : child_mirror(&session.child);
    return error && !status ? EXIT_CANNOT_RECORD : status;
}

static int run(int argc, char **argv)
{
    struct record_request request = parse_request(argc, argv);
    int status = record_run(&request);
    vec_free(&request.hints);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "Record where a command or a running process spends its time",
    .operands = "[--] COMMAND [ARGUMENT]... | -p PID",
    .details =
        "Follows all threads and children, and needs neither root nor perf. The exit status is the\n"
        "command's, or 125 if it could not be recorded, 126 if it could not be run, 127 if not found.\n"
        "With -p it records until Ctrl-C, --duration or the end of the process, and leaves that running.\n",
    .examples = "  jitspy record -- node app.js\n"
                "  jitspy record -o before.data -F 99 -- java -jar bench.jar\n"
                "  jitspy record --delay 30 --duration 10 -- ./server\n"
                "  jitspy record -p 4242 --duration 30 --wall\n"
                "  jitspy record --keep-last 5m --serve -- ./server\n",
    .run = run,
};
