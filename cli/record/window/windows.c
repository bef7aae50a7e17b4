/* A window is read from the recording's files, as any command would read it, so the main thread never waits
 * for a viewer. */
#include "cli/record/window/windows.h"

#include "cli/record/collector.h"
#include "cli/record/held_files.h"
#include "cli/record/seal.h"
#include "cli/record/window/retention.h"
#include "cli/record/window/serve.h"
#include "cli/recording/excerpt.h"
#include "cli/recording/history.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/stat.h>

#define SERVED_SPAN (60 * SECOND)
#define SHORTEST_SPAN SECOND

struct windows {
    struct retention retention;
    struct window_viewer *viewer;
    bool keeps_end, with_source;
    char *path, *name; /* NULL before the start */
    _Atomic uint64_t settled;

    pthread_mutex_t held_lock;
    struct stamps held;

    pthread_mutex_t profile_lock;
    struct profile profile;
    struct native_objects objects; /* symbol tables, which take longer to read than a window does */

    struct stamps saves; /* when each was asked for that has not begun */
    struct range saving;
    pthread_t saver;
    bool has_saver;
};

/* Each viewer's thread may get another of malloc's arenas. Left to itself, glibc raises these two limits
 * until every arena keeps the memory of a whole profile. */
static void return_large_blocks(void)
{
#ifdef __GLIBC__
    enum { LARGE_BLOCK = 128 << 10 };
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BLOCK);
#endif
}

bool windows_open(struct windows **windows, const struct window_options *options, uint64_t limit,
                  bool with_source)
{
    *windows = NULL;
    struct window_viewer *viewer = options->viewer;
    if (options->keep_last < SHORTEST_SPAN)
        misuse("--keep-last must be at least 1s");
    if ((options->serve || options->listen) && !(viewer = serve_open(options->listen ?: DEFAULT_LISTEN)))
        return false;
    if (!viewer && options->keep_last == NEVER)
        return true;
    *windows = zeroed(1, sizeof **windows);
    **windows = (struct windows){
        .retention = {.span = options->keep_last == NEVER ? SERVED_SPAN : options->keep_last, .limit = limit},
        .viewer = viewer,
        .keeps_end = !options->viewer,
        .with_source = with_source,
        .held_lock = PTHREAD_MUTEX_INITIALIZER,
        .profile_lock = PTHREAD_MUTEX_INITIALIZER};
    /* The cap counts a dump's gaps too. */
    must(setenv("JITSPY_MAX_OUTPUT", "1000000G", false));
    contents_allow_outputs();
    return_large_blocks();
    return true;
}

void windows_start(struct windows *windows, struct recording_writer *writer, const char *name)
{
    if (!windows)
        return;
    size_t length = strlen(name);
    while (length > 1 && name[length - 1] == '/')
        length--;
    windows->path = format_text("%s", recording_path(writer));
    windows->name =
        name[length - 1] == '.' ? format_text("%s", windows->path) : must_have(strndup(name, length));
    windows->retention.writer = writer;
    retention_tend(&windows->retention, 0, 0);
    if (windows->viewer)
        windows->viewer->start(windows->viewer, windows);
}

uint64_t windows_settled(const struct windows *windows)
{
    return windows->settled;
}

void windows_hold(struct windows *windows, uint64_t stamp, bool holds)
{
    struct stamps *held = &windows->held;
    pthread_mutex_lock(&windows->held_lock);
    size_t at = 0;
    while (at < held->count && held->items[at] != stamp)
        at++;
    if (holds)
        must(vec_push(held, stamp));
    else if (at < held->count)
        held->items[at] = held->items[--held->count];
    pthread_mutex_unlock(&windows->held_lock);
}

static uint64_t oldest_held(struct windows *windows)
{
    uint64_t oldest = NEVER;
    pthread_mutex_lock(&windows->held_lock);
    vec_each (stamp, &windows->held)
        oldest = MIN(oldest, *stamp);
    pthread_mutex_unlock(&windows->held_lock);
    return oldest;
}

const struct profile *windows_open_profile(struct windows *windows, struct range window,
                                           struct profile_request request)
{
    pthread_mutex_lock(&windows->profile_lock);
    struct profile *profile = &windows->profile;
    struct recording *recording = &profile->recording;
    say_nothing(true);
    bool is_built = recording_open_since(recording, windows->path, window.start) == 0;
    if (is_built) {
        recording->made_here = true;
        recording->open_file = held_file_open;
        request.to = MAX(window.end, recording->start + 1) - recording->start;
        request.objects = &windows->objects;
        is_built = profile_build(profile, &request) == 0;
        profile->duration = request.to;
    }
    say_nothing(false);
    if (!is_built)
        windows_close_profile(windows);
    return is_built ? profile : NULL;
}

void windows_close_profile(struct windows *windows)
{
    profile_close(&windows->profile);
    windows->profile = (struct profile){0};
    pthread_mutex_unlock(&windows->profile_lock);
}

static struct range window_before(const struct windows *windows, uint64_t end)
{
    return (struct range){end - MIN(windows->retention.span, end), end};
}

/* As jitspy.data.20270131-235959. Returns NULL and sets errno. */
static char *make_dated_folder(const char *name)
{
    char date[32];
    struct tm parts;
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &parts));
    for (unsigned number = 1;; number++) {
        char *path =
            number == 1 ? format_text("%s.%s", name, date) : format_text("%s.%s.%u", name, date, number);
        if (mkdir(path, 0700) == 0)
            return path;
        free(path);
        if (errno != EEXIST)
            return NULL;
    }
}

static void *save(void *context)
{
    struct windows *windows = context;
    char *path = make_dated_folder(windows->name);
    struct recording rolling = {0};
    int error = path ? 0 : -errno;
    if (path) {
        say_nothing(true);
        error = recording_open_since(&rolling, windows->path, windows->saving.start);
        say_nothing(false);
        error = error ?: recording_excerpt(&rolling, windows->saving, path);
    }
    recording_close(&rolling);
    windows_hold(windows, windows->saving.start, false);
    if (error) {
        say("cannot save the last window beside %s: %s", windows->name, strerror(-error));
    } else {
        pthread_mutex_lock(&windows->profile_lock);
        recording_seal(path, windows->with_source, false);
        pthread_mutex_unlock(&windows->profile_lock);
    }
    free(path);
    return NULL;
}

/* One at a time, each as soon as its last samples are there. */
static void tend_saves(struct windows *windows, bool waits)
{
    struct stamps *saves = &windows->saves;
    if (windows->has_saver)
        windows->has_saver = (waits ? pthread_join : pthread_tryjoin_np)(windows->saver, NULL) != 0;
    if (windows->has_saver || !saves->count || saves->items[0] > windows->settled)
        return;
    windows->saving = window_before(windows, saves->items[0]);
    memmove(saves->items, saves->items + 1, --saves->count * sizeof *saves->items);
    windows->has_saver = pthread_create(&windows->saver, NULL, save, windows) == 0;
    if (!windows->has_saver)
        save(windows);
}

void windows_tend(struct windows *windows, uint64_t now, bool saves)
{
    enum { MOST_WAITING_SAVES = 2 };
    if (!windows)
        return;
    if (saves && windows->saves.count < MOST_WAITING_SAVES) {
        windows_hold(windows, window_before(windows, now).start, true);
        must(vec_push(&windows->saves, now));
    }
    windows->settled = now - MIN(COLLECTOR_HOLD, now);
    tend_saves(windows, false);
    retention_tend(&windows->retention, windows->settled, oldest_held(windows));
}

void windows_close(struct windows *windows, uint64_t end)
{
    if (!windows)
        return;
    windows->settled = NEVER;
    while (windows->has_saver || windows->saves.count)
        tend_saves(windows, true);
    if (windows->viewer)
        windows->viewer->stop(windows->viewer);
    if (windows->path && windows->keeps_end)
        recording_cut(windows->path, window_before(windows, end));
    retention_free(&windows->retention);
    objects_close(&windows->objects);
    vec_free(&windows->held);
    vec_free(&windows->saves);
    free(windows->path);
    free(windows->name);
    free(windows);
}
