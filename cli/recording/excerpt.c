/* The segments follow each other in one file, so frames and functions keep their numbers. */
#include "cli/recording/excerpt.h"

#include "cli/recording/dump_gaps.h"
#include "cli/recording/folder.h"
#include "cli/terminal.h"

#include <sys/stat.h>
#include <unistd.h>

struct excerpt {
    const struct recording *rolling;
    struct range window;
    const char *path;
    char *old_dumps; /* their absolute folder */
    int error;
};

/* Returns NULL after any error. */
static FILE *create(struct excerpt *excerpt, const char *folder, const char *name)
{
    if (excerpt->error)
        return NULL;
    char *path = format_text("%s/%s/%s", excerpt->path, folder, name);
    FILE *file = file_create(path);
    excerpt->error = file ? 0 : -errno;
    free(path);
    return file;
}

static void finish(struct excerpt *excerpt, FILE *file)
{
    if (ferror(file) | fclose(file))
        excerpt->error = -errno;
}

/* A mapping of one of our dumps would have that copied in once more, as a process's own. */
static bool belongs(const struct excerpt *excerpt, const struct recording_event *event)
{
    if (event_is_sample(event))
        return range_holds(excerpt->window, event->time);
    if (event->kind == EVENT_MAPPING &&
        strncmp(event_body(event).text, excerpt->old_dumps, strlen(excerpt->old_dumps)) == 0)
        return false;
    return event->kind != EVENT_CUTOFF && event->time < excerpt->window.end;
}

static void copy_events(const struct excerpt *excerpt, struct contents events, FILE *out)
{
    size_t offset = 0;
    for (const struct recording_event *event; (event = event_next(events.bytes, events.size, &offset));)
        if (belongs(excerpt, event))
            fwrite(event, event->size, 1, out);
}

static void write_events(struct excerpt *excerpt)
{
    FILE *out = create(excerpt, ".", RECORDING_EVENTS);
    if (!out)
        return;
    struct recording_event cutoff = {EVENT_CUTOFF, sizeof cutoff,
                                     .time = MAX(excerpt->window.start, excerpt->rolling->cutoff)};
    fwrite(&cutoff, sizeof cutoff, 1, out);
    copy_events(excerpt, excerpt->rolling->events, out);
    vec_each (segment, &excerpt->rolling->segments)
        copy_events(excerpt, *segment, out);
    finish(excerpt, out);
}

static void copy_file(struct excerpt *excerpt, const char *folder, const char *name, struct contents contents)
{
    FILE *out = create(excerpt, folder, name);
    if (out) {
        dump_copy_without_gaps(contents, out);
        finish(excerpt, out);
    }
}

static void make_folder(struct excerpt *excerpt, const char *folder)
{
    char *path = format_text("%s/%s", excerpt->path, folder);
    if (!excerpt->error && mkdir(path, 0700) != 0 && errno != EEXIST)
        excerpt->error = -errno;
    free(path);
}

static void copy_dumps(struct excerpt *excerpt)
{
    make_folder(excerpt, RECORDING_JIT);
    vec_each (file, &excerpt->rolling->jit_files) {
        const char *inside = file->path + strlen(excerpt->rolling->path) + 1, *name = path_leaf(inside);
        char *folder = must_have(strndup(inside, name - inside));
        make_folder(excerpt, folder);
        copy_file(excerpt, folder, name, file->contents);
        free(folder);
    }
}

int recording_excerpt(const struct recording *rolling, struct range window, const char *path)
{
    char *absolute = realpath(rolling->path, NULL);
    struct excerpt excerpt = {rolling, window, path,
                              format_text("%s/" RECORDING_JIT "/", absolute ?: rolling->path), 0};
    copy_file(&excerpt, ".", RECORDING_MANIFEST, rolling->manifest);
    write_events(&excerpt);
    copy_dumps(&excerpt);
    if (excerpt.error) {
        recording_move(path, NULL);
        rmdir(path);
    }
    free(excerpt.old_dumps);
    free(absolute);
    return excerpt.error;
}

void recording_cut(const char *path, struct range window)
{
    struct recording rolling;
    char *inner = format_text("%s/window.XXXXXX", path);
    int error = recording_open_since(&rolling, path, window.start);
    if (!error)
        error = mkdtemp(inner) ? recording_excerpt(&rolling, window, inner) : -errno;
    recording_close(&rolling);
    if (error)
        say("cannot cut %s down to its last window: %s", path, strerror(-error));
    else if ((error = recording_move(path, NULL) ?: recording_move(inner, path)))
        say("cannot move the last window out of %s: %s", inner, strerror(-error));
    else
        rmdir(inner);
    free(inner);
}
