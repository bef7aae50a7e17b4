/* Feeds hint files to codemap's reader and table. */
#include "cli/symbols/hint_files.h"

#include "cli/files.h"
#include "cli/terminal.h"

#include <inttypes.h>

enum { PIPE_LIMIT = 1 << 28, COMPLAINT_LIMIT = 20 };

struct reading {
    const char *path;
    struct hints *hints;
    uint64_t complaints;
};

static int take(void *context, const struct hint *hint)
{
    return hints_add(((struct reading *)context)->hints, hint);
}

static void refuse(void *context, uint64_t line, const char *cause)
{
    struct reading *reading = context;
    if (++reading->complaints <= COMPLAINT_LIMIT)
        say("%s:%" PRIu64 ": %s", reading->path, line, cause);
}

/* With `optional`, a missing file is no error. */
static int read_file(struct hints *hints, const char *path, bool optional)
{
    struct contents contents;
    int error = contents_read(path, PIPE_LIMIT, &contents);
    if (error) {
        if (!optional || error != -ENOENT)
            say("cannot read the hint file %s: %s", path, strerror(-error));
        return error;
    }
    struct reading reading = {path, hints, 0};
    struct hint_reader reader = {.context = &reading, .take = take, .refuse = refuse};
    if (contents.size)
        must(hint_reader_feed(&reader, contents.bytes, contents.size));
    must(hint_reader_finish(&reader));
    hint_reader_reset(&reader);
    contents_free(&contents);
    if (reading.complaints > COMPLAINT_LIMIT)
        say("%s: %" PRIu64 " more bad lines", path, reading.complaints - COMPLAINT_LIMIT);
    return 0;
}

int hint_files_open(struct hint_files *files, const struct texts *paths)
{
    *files = (struct hint_files){.paths = paths};
    if (!paths || !paths->count)
        return 0;
    files->common = must_have(hints_open());
    int error = 0;
    vec_each (path, paths) {
        if (strstr(*path, "%p"))
            files->by_process = true;
        else if (!error)
            error = read_file(files->common, *path, false);
    }
    return error;
}

void hint_files_close(struct hint_files *files)
{
    vec_each (table, &files->tables)
        hints_close(*table);
    hints_close(files->common);
    vec_free(&files->tables);
    intern_free(&files->pids);
}

static void read_for_process(struct hints *hints, const char *pattern, uint32_t pid)
{
    struct bytes path = {0};
    for (const char *mark; (mark = strstr(pattern, "%p")); pattern = mark + 2)
        must(bytes_printf(&path, "%.*s%u", (int)(mark - pattern), pattern, pid));
    must(bytes_printf(&path, "%s", pattern));
    read_file(hints, (const char *)path.items, true);
    vec_free(&path);
}

static const struct hints *own_hints(struct hint_files *files, uint32_t pid)
{
    uint32_t id = intern_add(&files->pids, &pid, sizeof pid);
    if (id == files->tables.count) {
        must(vec_push(&files->tables, must_have(hints_open())));
        vec_each (path, files->paths)
            if (strstr(*path, "%p"))
                read_for_process(files->tables.items[id], *path, pid);
    }
    return files->tables.items[id];
}

const char *hint_files_at(struct hint_files *files, uint32_t pid, uint64_t address)
{
    struct range range;
    const char *name = files->by_process ? hints_at(own_hints(files, pid), address, &range) : NULL;
    return name || !files->common ? name : hints_at(files->common, address, &range);
}

struct hint_match hint_files_match(struct hint_files *files, uint32_t pid, uint64_t fingerprint,
                                   struct code entry)
{
    struct hint_match match = {0};
    if (files->by_process)
        match = hints_match(own_hints(files, pid), fingerprint, entry);
    return match.name || !files->common ? match : hints_match(files->common, fingerprint, entry);
}
