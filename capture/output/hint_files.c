/* Hints on shapes go into one table, address hints wait for their code, and learned paths go into a list. */
#include "capture/output/hint_files.h"

#include "capture/output/folder.h"
#include "capture/output/follow.h"
#include "os/log.h"

enum {
    POLL_BUDGET = 1 << 20, /* bytes of a file between two scans: about 10 ms */
    REFUSALS_SHOWN = 100,
};

/* A last line with no newline is taken once its file has been still for this long. */
#define UNFINISHED_TIMEOUT (OUTPUT_TIMEOUT / 2)

struct hint_file {
    struct followed_hints *hints;
    struct text pattern; /* in settings.hints */
    struct follow follow;
    struct hint_reader reader;
    struct learned_reader learned;
    uint64_t known_lines;   /* read once already: again only for their shapes */
    uint64_t learned_lines; /* up to the last that `learned` has taken */
    uint64_t finish_at;     /* when to take an unfinished line, or 0 */
    unsigned refusals;
    long error; /* the last, to tell it once */
    bool is_per_process, has_shapes;
};

static void refuse_learned(struct hint_file *file, uint64_t line, const char *cause)
{
    if (cause)
        log_warn("%s:%lu: %s; the learned paths are not used", file->follow.path, (unsigned long)line, cause);
}

static void refuse(void *context, uint64_t line, const char *cause)
{
    struct hint_file *file = context;
    if (line > file->known_lines && learned_read_end(&file->learned)) {
        refuse_learned(file, line, "a learned line starts with 'runtime', 'path' or 'end'");
        return;
    }
    if (line <= file->known_lines || file->refusals > REFUSALS_SHOWN)
        return;
    if (file->refusals++ == REFUSALS_SHOWN)
        cause = "this and any further bad lines are skipped without a message";
    log_warn("%s:%lu: %s", file->follow.path, (unsigned long)line, cause);
}

/* Only the last line may lack its newline, and then it comes again if the file grows. */
static int take_learned(struct hint_file *file, const struct hint *hint)
{
    if (file->reader.lines < MAX(file->known_lines, file->learned_lines))
        return 0;
    file->learned_lines = file->reader.lines + 1;
    refuse_learned(file, file->learned_lines, learned_read_line(&file->learned, text_of(hint->name)));
    if (file->learned.state != LEARNED_WHOLE)
        return 0;
    file->hints->learned_version++;
    return vec_push(&file->hints->learned, ((struct learned_file){file->learned.learned, file}));
}

static void drop_learned(struct hint_file *file)
{
    struct learned_files *all = &file->hints->learned;
    size_t count = 0;
    vec_each (learned, all)
        if (learned->file != file)
            all->items[count++] = *learned;
    file->hints->learned_version += count != all->count;
    all->count = count;
    file->learned = (struct learned_reader){0};
    file->learned_lines = 0;
}

const char *learned_file_path(const struct learned_file *learned)
{
    return learned->file->follow.path ?: "a hint file";
}

static int take(void *context, const struct hint *hint)
{
    struct hint_file *file = context;
    struct followed_hints *all = file->hints;
    if (hint->kind == HINT_LEARNED)
        return take_learned(file, hint);
    if (hint->kind != HINT_ADDRESS) {
        file->has_shapes = all->shapes_changed = true;
        return all->shapes || (all->shapes = hints_open()) ? hints_add(all->shapes, hint) : -ENOMEM;
    }
    return file->reader.lines < file->known_lines
               ? 0
               : waiting_hints_take(all->addresses, hint, file->is_per_process);
}

static int open_file(struct hint_file *file)
{
    struct bytes path = {0};
    struct text rest = file->pattern;
    struct target *target = file->hints->records->target;
    /* A file for one process is that process's own to write. */
    int error = file->is_per_process ? target_root(target, &path) : 0;
    if (!error && rest.at[0] != '/' &&
        !(error = folder_resolve(file->hints->records->settings, &path, text_of("./"))))
        path.count -= strlen("./");
    for (const char *mark; !error && (mark = memmem(rest.at, rest.size, "%p", 2));) {
        error = bytes_printf(&path, "%.*s%d", (int)(mark - rest.at), rest.at, target->own_pid);
        rest = (struct text){mark + 2, rest.at + rest.size - mark - 2};
    }
    follow_close(&file->follow);
    hint_reader_reset(&file->reader);
    if (!error && !(error = bytes_printf(&path, "%.*s", (int)rest.size, rest.at)))
        error = follow_open(&file->follow, (const char *)path.items, 0);
    vec_free(&path);
    return error;
}

static void add_file(struct followed_hints *hints, struct text pattern)
{
    struct hint_file *file = mem_alloc(sizeof *file);
    if (!file)
        return;
    *file = (struct hint_file){
        .hints = hints, .pattern = pattern, .reader = {.context = file, .take = take, .refuse = refuse}};
    file->is_per_process = memmem(pattern.at, pattern.size, "%p", 2);
    if (open_file(file) || vec_push(&hints->files, file)) {
        follow_close(&file->follow);
        mem_free(file);
    }
}

void followed_hints_start(struct followed_hints *hints)
{
    vec_each (file, &hints->files) {
        if ((*file)->is_per_process) {
            (*file)->known_lines = 0;
            drop_learned(*file);
            open_file(*file);
        }
    }
    if (hints->files.count || !names_allow(hints->records->settings->names, "hints") ||
        !hints->records->settings->hints)
        return;
    for (const char *at = hints->records->settings->hints; *at; at += *at == ':') {
        size_t size = strcspn(at, ":");
        if (size)
            add_file(hints, (struct text){at, size});
        at += size;
    }
}

/* What the file's old version said no longer holds. Returns whether the others must be read again for that.
 */
static bool start_over(struct hint_file *file)
{
    struct followed_hints *all = file->hints;
    bool had_shapes = file->has_shapes;
    file->follow.restarted = false;
    file->known_lines = file->refusals = 0;
    drop_learned(file);
    hint_reader_reset(&file->reader);
    if (!had_shapes)
        return false;
    hints_close(all->shapes);
    all->shapes = NULL;
    all->shapes_changed = true;
    vec_each (other, &all->files) {
        if (*other != file && (*other)->has_shapes) {
            (*other)->known_lines = MAX((*other)->known_lines, (*other)->reader.lines);
            open_file(*other);
        }
        (*other)->has_shapes = false;
    }
    return true;
}

static void note_error(struct hint_file *file, long error)
{
    bool recorder_tells =
        error == -EACCES && !file->is_per_process && file->hints->records->settings->recorder[0];
    if (error && error != -ENOENT && !recorder_tells && error != file->error)
        log_warn(error == -ESPIPE ? "cannot read hints from %s: it is not a regular file"
                                  : "cannot read hints from %s: %E",
                 file->follow.path, (int)error);
    file->error = error;
}

/* Returns whether there is more to read at once. */
static bool read_file(struct hint_file *file, uint64_t now, bool final)
{
    struct follow *follow = &file->follow;
    bool others = false;
    long size = 0, total = 0;
    while (follow->path && total < POLL_BUDGET && (size = follow_read(follow)) >= 0) {
        if (follow->restarted)
            others |= start_over(file);
        if (!size)
            break;
        total += size;
        size = hint_reader_feed(&file->reader, follow->unread.items, follow->unread.count);
        follow_consume(follow, follow->unread.count);
        file->finish_at = now + UNFINISHED_TIMEOUT;
        if (size)
            break;
    }
    if (!file->reader.line.count && file->learned.state != LEARNED_OPEN) {
        file->finish_at = 0;
    } else if (file->finish_at && total < POLL_BUDGET && (final || now >= file->finish_at)) {
        file->finish_at = 0;
        size = hint_reader_finish(&file->reader);
        refuse_learned(file, file->learned_lines, learned_read_end(&file->learned));
    }
    note_error(file, MIN(size, 0));
    return others || total >= POLL_BUDGET;
}

uint64_t followed_hints_poll(struct followed_hints *hints, uint64_t now, bool final)
{
    uint64_t due;
    bool more;
    do {
        more = false;
        due = NEVER;
        vec_each (file, &hints->files) {
            more |= read_file(*file, now, final);
            due = MIN(due, (*file)->finish_at ?: NEVER);
        }
        uint64_t applying = waiting_hints_apply(hints->addresses, now, final && !more);
        due = MIN(due, applying);
    } while (more && final);
    if (hints->shapes_changed && !more) {
        hints->shapes_changed = false;
        hints->has_new_shapes = true;
    }
    return more ? now : due;
}

void followed_hints_free(struct followed_hints *hints)
{
    vec_each (file, &hints->files) {
        follow_close(&(*file)->follow);
        hint_reader_reset(&(*file)->reader);
        mem_free(*file);
    }
    vec_free(&hints->files);
    vec_free(&hints->learned);
    hints_close(hints->shapes);
}
