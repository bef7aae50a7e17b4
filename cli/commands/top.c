/* jitspy top: a live table of the hottest functions. It is a viewer of a rolling recording that is not kept.
 */
#include "cli/files.h"
#include "cli/record/record.h"
#include "cli/recording/folder.h"
#include "cli/top/console.h"
#include "cli/top/screen.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define DEFAULT_WINDOW (5 * SECOND)
#define REFRESH_INTERVAL SECOND
#define FIRST_INTERVAL (250 * MILLISECOND) /* until there are samples to show */
enum { KEY_MILLISECONDS = 100 };

struct top_viewer {
    struct window_viewer viewer; /* first */
    struct windows *windows;
    char *folder;
    uint64_t window;
    struct profile_request request;
    pthread_t thread;
    _Atomic bool stops;
};

static void resample(const struct top_viewer *top, struct top_screen *screen)
{
    uint64_t end = MIN(windows_settled(top->windows), monotonic_now());
    char tid[16];
    snprintf(tid, sizeof tid, "%u", screen->thread);
    struct profile_request request = top->request;
    request.thread = screen->thread ? tid : NULL;
    const struct profile *profile =
        windows_open_profile(top->windows, (struct range){end - MIN(top->window, end), end}, request);
    if (!profile)
        return;
    if (profile->duration >= FIRST_INTERVAL)
        top_snapshot_take(&screen->snapshot, profile);
    windows_close_profile(top->windows);
}

static void *show(void *context)
{
    struct top_viewer *top = context;
    struct top_screen screen = {0};
    uint64_t start = monotonic_now();
    console_show();
    for (uint64_t due = 0; !top->stops;) {
        uint64_t now = monotonic_now();
        if (now >= due && !screen.is_paused) {
            resample(top, &screen);
            bool is_early = !screen.snapshot.samples && now < start + DEFAULT_WINDOW;
            due = now + (is_early ? FIRST_INTERVAL : REFRESH_INTERVAL);
        }
        char *message = console_last_line();
        top_screen_draw(&screen, message);
        free(message);
        enum top_effect effect = top_screen_press(&screen, console_key(KEY_MILLISECONDS));
        due = effect == TOP_RESAMPLE ? 0 : due;
        if (effect == TOP_QUIT) {
            top->viewer.has_quit = screen.is_quitting = true;
            kill(getpid(), SIGTERM); /* which the recorder passes on to a command */
        }
    }
    top_snapshot_free(&screen.snapshot);
    return NULL;
}

static void start(struct window_viewer *viewer, struct windows *windows)
{
    struct top_viewer *top = (struct top_viewer *)viewer;
    top->windows = windows;
    int error = pthread_create(&top->thread, NULL, show, top);
    if (error)
        fail("cannot start a thread: %s", strerror(error));
}

static void stop(struct window_viewer *viewer)
{
    struct top_viewer *top = (struct top_viewer *)viewer;
    top->stops = true;
    if (top->windows)
        pthread_join(top->thread, NULL);
    console_close();
    recording_move(top->folder, NULL);
    rmdir(top->folder);
}

static int run(int argc, char **argv)
{
    struct top_viewer top = {{start, stop, false}, .window = DEFAULT_WINDOW};
    struct record_request request = record_defaults();
    const struct option_row rows[] = {
        SAMPLING_OPTIONS(request),
        {0, "window", OPTION_DURATION, &top.window, "TIME",
         "how much of the past the table shows (default: 5s)"},
        {0, "frames", OPTION_CHOICE, &top.request.frames, "program|all",
         "whether to show a runtime's plumbing (program)"},
        {0},
    };
    request.argv = argv + options_parse(&top_command, rows, argc, argv);
    record_check(&request);
    if (top.window < SECOND)
        misuse("--window must be at least 1s");
    const char *temporary = temporary_folder();
    console_open(temporary);
    request.output = top.folder = format_text("%s/jitspy-top.XXXXXX", temporary);
    if (!mkdtemp(top.folder))
        fail("cannot create a folder in %s: %s", temporary, strerror(errno));
    request.windows = (struct window_options){.keep_last = top.window, .viewer = &top.viewer};
    int status = record_run(&request);
    rmdir(top.folder);
    free(top.folder);
    vec_free(&request.hints);
    return status;
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch the hottest functions of a command or a process, live",
    .operands = "[--] COMMAND [ARGUMENT]... | -p PID",
    .details =
        "Keys: s sorts by self or total time, t lists the threads and Enter picks one, l lists lines,\n"
        "p pauses, and q quits. A command gets no input from the terminal, and its output is shown at\n"
        "the end. To quit ends it with SIGTERM; a process of -p runs on.\n",
    .examples = "  jitspy top -- node server.js\n"
                "  jitspy top -p 1234\n",
    .run = run,
};
