/* The file holds whole records only, and nothing of ours follows a byte that another wrote. */
#include "capture/output/dump.h"

#include "capture/output/coverage.h"
#include "capture/output/folder.h"
#include "capture/output/owner.h"
#include "os/log.h"
#include "os/machine.h"
#include "os/sys.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    BATCH_SIZE = 128 * 1024,
    BLANKS_SHARE = 32, /* of the cap, which is kept for taking names off addresses that are used again */
};

static const char *path_of(const struct dump *dump)
{
    return (const char *)dump->path.items;
}

static void stop(struct dump *dump)
{
    file_close(dump->file);
    dump->file = NULL;
    vec_free(&dump->batch);
    rangemap_free(&dump->coverage);
    dump->committed = dump->blank_index = 0;
    dump->closed = dump->capped = false;
}

static void unmap_marker(struct dump *dump)
{
    if (dump->marker)
        sys_unmap(dump->marker, sys_page_size());
    dump->marker = NULL;
}

static void map_marker(struct dump *dump)
{
    size_t size = sys_page_size();
    long result = file_fd(dump->file);
    unmap_marker(dump);
    if (result >= 0)
        result = sys(SYS_mmap, sys_place(size), size, PROT_READ | PROT_EXEC, MAP_PRIVATE, result, 0);
    if (result >= 0)
        dump->marker = (void *)result;
    else
        log_warn("perf will not find %s, which cannot be mapped executable: %E%s", path_of(dump), (int)result,
                 result == -EPERM ? "; set JITSPY_DIR to a folder that is not mounted noexec" : "");
}

static int name_file(struct bytes *path, const struct bytes *folder, uint32_t pid)
{
    path->count = 0;
    return bytes_printf(path, "%s/jit-%u.dump", (const char *)folder->items, pid);
}

/* Sets `path` to the file's name in a new folder inside ours. */
static int name_file_apart(const struct dump *dump, struct bytes *path)
{
    struct bytes inner = {0};
    int error = bytes_printf(&inner, "%s", (const char *)dump->folder.items);
    if (!error && !(error = folder_make_inside(&inner)))
        error = name_file(path, &inner, dump->pid);
    vec_free(&inner);
    return error;
}

static int open_file(struct dump *dump)
{
    const char *folder = (const char *)dump->folder.items;
    int error = name_file(&dump->path, &dump->folder, dump->pid);
    /* A recording's folder is the recorder's alone, and keeps what each program with this pid has had. */
    if (!error && !dump->owner->target->is_self) {
        if ((error = file_open(&dump->file, path_of(dump), O_RDWR | O_CREAT | O_NOFOLLOW)))
            owner_warn(dump->owner, path_of(dump), error);
        return error;
    }
    if (!error) {
        bool yielded = dump->taken ||
                       (dump->yielded.count && folder_same_path((char *)dump->yielded.items, path_of(dump)));
        if (!yielded && (error = owner_open(dump->owner, &dump->file, path_of(dump), 0)) != -EEXIST)
            return error;
        error = name_file_apart(dump, &dump->path);
    }
    if (!error)
        return owner_open(dump->owner, &dump->file, path_of(dump), 0);
    owner_warn(dump->owner, folder, error);
    return error;
}

/* A dump that perf has seen marked must stay readable, so the header is written before the marker. */
static int write_header(struct dump *dump)
{
    struct stat status;
    int error = file_stat(dump->file, &status);
    if (error || (dump->size = status.st_size))
        return error;
    struct jitdump_header header = {.machine = HOST_MACHINE, .pid = dump->pid, .ours = true};
    header.stamp = dump_stamp(dump, dump->floor);
    header.tsc = dump->cycles.count > 0;
    if (!(error = jitdump_put_header(&dump->batch, &header)))
        error = file_write(dump->file, 0, dump->batch.items, dump->batch.count);
    if (error)
        sys(SYS_unlinkat, AT_FDCWD, path_of(dump), 0);
    dump->size = dump->batch.count;
    dump->batch.count = 0;
    return error;
}

void dump_start(struct dump *dump, uint64_t floor)
{
    dump->floor = floor;
    dump->pid = dump->owner->target->pid;
    bool opened = !folder_make(dump->owner, &dump->folder) && !open_file(dump);
    int error = opened ? write_header(dump) : 0;
    dump->taken = false;
    if (error)
        owner_warn(dump->owner, path_of(dump), error);
    if (!opened || error) {
        stop(dump);
        dump->path.count = 0;
        return;
    }
    /* The file has fewer loads than bytes, so no index comes twice after an exec. */
    dump->first = dump->size;
    dump->serial = MAX(dump->serial, dump->size - JITDUMP_HEADER_SIZE);
    if (dump->owner->target->is_self)
        map_marker(dump);
}

uint64_t dump_stamp(struct dump *dump, uint64_t stamp)
{
    stamp = MAX(stamp, dump->floor);
    return dump->owner->settings->tsc && cycles_read() ? cycles_at(&dump->cycles, stamp) : stamp;
}

int dump_load(struct dump *dump, uint64_t stamp, struct code code, const char *name, enum jitdump_role role,
              uint64_t *index)
{
    *index = ++dump->serial * JITDUMP_ROLES + role;
    if (dump->owner->settings->code == CODE_ZEROS)
        code.bytes = NULL;
    return jitdump_put_load(&dump->batch, stamp,
                            &(struct jitdump_load){dump->pid, dump->pid, *index, name, code});
}

int dump_move(struct dump *dump, uint64_t stamp, uint64_t index, uint64_t from, struct range to)
{
    struct jitdump_move move = {dump->pid, dump->pid, index, from, to.start, range_size(to)};
    return jitdump_put_move(&dump->batch, stamp, &move);
}

static bool keep_within(struct dump *dump, int error, uint64_t limit)
{
    bool kept = !error && dump->size + dump->batch.count + JITDUMP_PREFIX_SIZE <= limit;
    dump->committed = dump->batch.count = kept ? dump->batch.count : dump->committed;
    return kept;
}

/* Better no name than that of the code which was there before. A move may stretch one byte over any range. */
static void blank(struct dump *dump, uint64_t stamp, struct range range)
{
    if (!rangemap_overlap(&dump->coverage, range))
        return;
    uint64_t index = dump->blank_index;
    int error = index ? 0
                      : dump_load(dump, stamp, (struct code){range.start, NULL, 1}, "[not recorded]",
                                  JITDUMP_ADDITION, &index);
    if (!error)
        error = dump_move(dump, stamp, index, range.start, range);
    if (keep_within(dump, error, dump->owner->settings->max_output)) {
        dump->blank_index = index;
        rangemap_erase(&dump->coverage, range);
    }
}

bool dump_commit(struct dump *dump, int error, uint64_t stamp, struct range range)
{
    uint64_t limit =
        dump->capped ? 0
                     : dump->owner->settings->max_output - dump->owner->settings->max_output / BLANKS_SHARE;
    bool kept = keep_within(dump, error, limit);
    if (kept) {
        coverage_add(&dump->coverage, range);
    } else {
        if (!dump->capped)
            owner_warn(dump->owner, path_of(dump), error ?: OWNER_CAPPED);
        dump->capped |= !error;
        blank(dump, stamp, range);
    }
    if (dump->committed >= BATCH_SIZE)
        dump_flush(dump);
    return kept;
}

static void cut_to_size(struct dump *dump)
{
    int fd = file_fd(dump->file);
    if (fd >= 0)
        sys(SYS_ftruncate, fd, dump->size);
    dump->closed = false;
}

/* Whether the file is as we left it. A host that opens it with a raw system call passes no hook. */
static bool is_intact(struct dump *dump)
{
    struct stat status;
    int error = file_stat(dump->file, &status);
    if (!error && (uint64_t)status.st_size == dump->size + (dump->closed ? JITDUMP_PREFIX_SIZE : 0))
        return true;
    dump->taken = !error || error == -ESTALE;
    if (!dump->taken)
        owner_warn(dump->owner, path_of(dump), error);
    stop(dump);
    return false;
}

/* The first record covers a CODE_CLOSE, being no shorter. */
static bool write_batch(struct dump *dump)
{
    int error = file_write(dump->file, dump->size, dump->batch.items, dump->batch.count);
    if (error) {
        cut_to_size(dump);
        owner_warn(dump->owner, path_of(dump), error);
        stop(dump);
    }
    return !error;
}

void dump_flush(struct dump *dump)
{
    if (!dump->file || !dump->committed || !is_intact(dump) || !write_batch(dump))
        return;
    dump->size += dump->committed;
    dump->closed = false;
    dump->committed = dump->batch.count = 0;
    if (dump->batch.capacity > 2 * BATCH_SIZE)
        vec_free(&dump->batch);
}

void dump_finish(struct dump *dump, bool close)
{
    dump_flush(dump);
    if (!dump->file || !is_intact(dump))
        return;
    if (!close && dump->closed)
        cut_to_size(dump);
    if (close && !jitdump_put_close(&dump->batch, dump_stamp(dump, target_now(dump->owner->target))))
        dump->closed = write_batch(dump);
    dump->batch.count = 0;
    if (dump->file)
        owner_seal(dump->owner, dump->file);
}

/* perf inject reads the host's file through our old marker, and ours through the new one. */
static int move_apart(struct dump *dump)
{
    struct bytes path = {0};
    int error = name_file_apart(dump, &path);
    if (!error)
        error = sys(SYS_renameat, AT_FDCWD, path_of(dump), AT_FDCWD, path.items);
    if (error) {
        vec_free(&path);
        return error;
    }
    vec_free(&dump->path);
    dump->path = path;
    if (!dump->file)
        return 0;
    file_close(dump->file);
    if (!(error = file_open(&dump->file, path_of(dump), O_RDWR | O_NOFOLLOW)))
        map_marker(dump);
    return error;
}

void dump_yield(struct dump *dump, const char *path)
{
    if (!dump->path.count) {
        dump->yielded.count = 0;
        bytes_printf(&dump->yielded, "%s", path);
        return;
    }
    int error = dump_is_at(dump, path) ? move_apart(dump) : 0;
    if (error) {
        owner_warn(dump->owner, path_of(dump), error);
        stop(dump);
        dump->path.count = 0;
    }
}

bool dump_is_at(const struct dump *dump, const char *path)
{
    return dump->path.count && folder_same_path(path, path_of(dump));
}

void dump_abandon(struct dump *dump)
{
    stop(dump);
    unmap_marker(dump);
    dump->path.count = dump->yielded.count = 0;
}

void dump_free(struct dump *dump)
{
    dump_abandon(dump);
    vec_free(&dump->folder);
    vec_free(&dump->path);
    vec_free(&dump->yielded);
    vec_free(&dump->cycles);
}
