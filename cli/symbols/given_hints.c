/* Feeds hint files to codemap's reader and table. */
#include "cli/symbols/given_hints.h"

#include "cli/files.h"
#include "cli/terminal.h"

#include <inttypes.h>

enum { PIPE_LIMIT = 1 << 28, COMPLAINT_LIMIT = 20 };

struct hint_reading {
    const char *path;
    struct hint_set *hints;
    uint64_t complaints;
    bool has_learned;
};

static struct hint_set *set_open(void)
{
    struct hint_set *set = zeroed(1, sizeof *set);
    set->shapes = must_have(hints_open());
    return set;
}

static void set_close(struct hint_set *set)
{
    if (!set)
        return;
    hints_close(set->shapes);
    vec_each (line, &set->lines)
        free(line->name);
    vec_free(&set->lines);
    rangemap_free(&set->covering);
    hashmap_free(&set->by_start);
    free(set);
}

static int take(void *context, const struct hint *hint)
{
    struct hint_set *set = ((struct hint_reading *)context)->hints;
    ((struct hint_reading *)context)->has_learned |= hint->kind == HINT_LEARNED;
    if (hint->kind != HINT_ADDRESS)
        return hints_add(set->shapes, hint);
    struct hashmap_entry *last = must_have(hashmap_add(&set->by_start, hint->range.start));
    must(vec_push(&set->lines,
                  (struct address_line){hint->range, must_have(strdup(hint->name)), last->number}));
    last->number = set->lines.count;
    return rangemap_assign(&set->covering,
                           (struct range_entry){.range = hint->range, .number = last->number - 1});
}

static void refuse(void *context, uint64_t line, const char *cause)
{
    struct hint_reading *reading = context;
    if (++reading->complaints <= COMPLAINT_LIMIT)
        say("%s:%" PRIu64 ": %s", reading->path, line, cause);
}

/* With `optional`, a missing file is no error. */
static int read_file(struct hint_set *hints, const char *path, bool optional)
{
    struct contents contents;
    int error = contents_read(path, PIPE_LIMIT, &contents);
    if (error) {
        if (!optional || error != -ENOENT)
            say("cannot read the hint file %s: %s", path, strerror(-error));
        return error;
    }
    struct hint_reading reading = {path, hints, 0, false};
    struct hint_reader reader = {.context = &reading, .take = take, .refuse = refuse};
    if (contents.size)
        must(hint_reader_feed(&reader, contents.bytes, contents.size));
    must(hint_reader_finish(&reader));
    hint_reader_reset(&reader);
    contents_free(&contents);
    if (reading.has_learned)
        say("%s has learned paths, which need the running program: give it to 'jitspy record --hints'", path);
    if (reading.complaints > COMPLAINT_LIMIT)
        say("%s: %" PRIu64 " more bad lines", path, reading.complaints - COMPLAINT_LIMIT);
    return 0;
}

int given_hints_open(struct given_hints *files, const struct texts *paths)
{
    *files = (struct given_hints){.paths = paths};
    if (!paths || !paths->count)
        return 0;
    files->common = set_open();
    int error = 0;
    vec_each (path, paths) {
        if (strstr(*path, "%p"))
            files->by_process = true;
        else if (!error)
            error = read_file(files->common, *path, false);
    }
    return error;
}

void given_hints_close(struct given_hints *files)
{
    vec_each (table, &files->tables)
        set_close(*table);
    set_close(files->common);
    vec_free(&files->tables);
    intern_free(&files->pids);
}

static void read_for_process(struct hint_set *hints, const char *pattern, uint32_t pid)
{
    struct bytes path = {0};
    for (const char *mark; (mark = strstr(pattern, "%p")); pattern = mark + 2)
        must(bytes_printf(&path, "%.*s%u", (int)(mark - pattern), pattern, pid));
    must(bytes_printf(&path, "%s", pattern));
    read_file(hints, (const char *)path.items, true);
    vec_free(&path);
}

static const struct hint_set *own_hints(struct given_hints *files, uint32_t pid)
{
    uint32_t id = intern_add(&files->pids, &pid, sizeof pid);
    if (id == files->tables.count) {
        must(vec_push(&files->tables, set_open()));
        vec_each (path, files->paths)
            if (strstr(*path, "%p"))
                read_for_process(files->tables.items[id], *path, pid);
    }
    return files->tables.items[id];
}

static const struct address_line *line_at(const struct hint_set *set, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&set->covering, address);
    return entry ? &set->lines.items[entry->number] : NULL;
}

const struct address_line *given_hints_at(struct given_hints *files, uint32_t pid, uint64_t address)
{
    const struct address_line *line = files->by_process ? line_at(own_hints(files, pid), address) : NULL;
    return line || !files->common ? line : line_at(files->common, address);
}

void given_hints_starting_at(struct given_hints *files, uint32_t pid, uint64_t address,
                             struct address_users *lines)
{
    const struct hint_set *set = files->by_process ? own_hints(files, pid) : files->common;
    if (!hashmap_find(&set->by_start, address))
        set = files->common;
    const struct hashmap_entry *last = hashmap_find(&set->by_start, address);
    for (uint32_t next = last ? last->number : 0; next; next = set->lines.items[next - 1].earlier) {
        const struct address_line *line = &set->lines.items[next - 1];
        must(vec_push(lines, (struct address_user){range_size(line->range), line->name}));
    }
    for (size_t i = 0; i < lines->count / 2; i++) {
        struct address_user later = lines->items[i];
        lines->items[i] = lines->items[lines->count - 1 - i];
        lines->items[lines->count - 1 - i] = later;
    }
}

struct hint_match given_hints_match(struct given_hints *files, uint32_t pid, uint64_t fingerprint,
                                    struct code entry)
{
    struct hint_match match = {0};
    if (files->by_process)
        match = hints_match(own_hints(files, pid)->shapes, fingerprint, entry);
    return match.name || !files->common ? match : hints_match(files->common->shapes, fingerprint, entry);
}
