/* Appends while nothing overlaps, and otherwise rewrites the file in place, as seldom as that is dear. */
#include "capture/output/map.h"

#include "capture/output/coverage.h"
#include "capture/output/folder.h"
#include "capture/output/map_lines.h"
#include "capture/output/owner.h"
#include "capture/output/throttle.h"
#include "hash.h"
#include "os/log.h"
#include "os/sys.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    BATCH_SIZE = 32 * 1024,
    SMALL_MAP = 16 * 1024, /* rewriting it costs little more than the system calls of an append */
    WAITING_LIMIT =
        256 * 1024, /* bytes of names; or, in a map of ours, this share of what is to be rewritten: */
    WAITING_SHARE = 8,
    TAIL_SIZE = 64,
};

static const char *path_of(struct map *map)
{
    struct bytes root = {0};
    if (!map->path[0] && !target_root(map->owner->target, &root))
        snprintf(map->path, sizeof map->path, "%s/tmp/perf-%d.map", (char *)root.items,
                 map->owner->target->own_pid);
    vec_free(&root);
    return map->path;
}

static int wait_with_line(void *context, const struct perfmap_line *line, struct text text)
{
    (void)text;
    struct namemap *waiting = context;
    struct range later;
    if (waiting->names.count > WAITING_LIMIT)
        return -ENOBUFS;
    return namemap_within(waiting, line->range, &later) ? 0
                                                        : namemap_assign(waiting, line->range, line->name);
}

static void leave(struct map *map, enum map_state state)
{
    file_close(map->file);
    map->file = NULL;
    map->state = state;
    vec_free(&map->batch);
    rangemap_free(&map->coverage);
    if (state != MAP_HOSTS)
        namemap_free(&map->waiting);
}

static void fail(struct map *map, int error)
{
    if (error != OWNER_CAPPED || !map->capped)
        owner_warn(map->owner, map->path, error);
    if (error == OWNER_CAPPED)
        map->capped = true; /* lines that are no longer true must still go */
    else
        leave(map, MAP_FAILED);
}

static uint64_t change_time(const struct stat *status)
{
    return status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
}

static uint64_t hash_tail(struct map *map)
{
    uint8_t tail[TAIL_SIZE];
    size_t size = MIN(map->size, sizeof tail);
    long count = file_read(map->file, map->size - size, tail, size);
    return hash_bytes(tail, MAX(count, 0));
}

/* Remembers the file as we leave it. */
static void note_file(struct map *map)
{
    struct stat status;
    if (!map->file || file_stat(map->file, &status))
        return;
    map->changed = change_time(&status);
    map->tail_hash = hash_tail(map);
}

/* Whether the file is still ours. A host that opens it with a raw system call passes no hook. */
static bool is_untouched(struct map *map)
{
    if (map->state != MAP_OURS)
        return false;
    struct stat status;
    int error = file_stat(map->file, &status);
    if (error && error != -ESTALE) {
        fail(map, error);
        return false;
    }
    bool there = !error && status.st_nlink, same_size = there && (uint64_t)status.st_size == map->size;
    if (same_size && change_time(&status) == map->changed)
        return true;
    bool has_our_lines = there && map->size && hash_tail(map) == map->tail_hash;
    if (same_size && has_our_lines) {
        map->changed = change_time(&status);
        return true;
    }
    log_debug("%s is the host's now", map->path);
    map->size = has_our_lines ? map->size : 0;
    leave(map, MAP_HOSTS);
    return false;
}

static int cover_line(void *context, const struct perfmap_line *line, struct text text)
{
    (void)text;
    return coverage_add(context, line->range);
}

void map_start(struct map *map)
{
    if (map->state != MAP_UNUSED)
        return;
    struct stat status;
    int error = owner_open(map->owner, &map->file, path_of(map), O_APPEND);
    map->size = 0;
    map->state = !error ? MAP_OURS : error == -EEXIST ? MAP_HOSTS : MAP_FAILED;
    if (error)
        return;
    if (!(error = file_stat(map->file, &status)))
        error = map_lines_each(map->file, map->size = status.st_size, &map->coverage, cover_line);
    if (error)
        fail(map, error);
    note_file(map);
}

static int set_flags(struct file *file, int flags)
{
    int fd = file_fd(file);
    return fd < 0 ? fd : (int)sys(SYS_fcntl, fd, F_SETFL, flags);
}

static int rewrite(struct map *map)
{
    uint64_t begun = throttle_begin(map->owner->target);
    uint64_t before = map->size, from = MIN(map->settled, before);
    int error = set_flags(map->file, 0) ?: map_lines_remove(map->file, from, &map->size, &map->waiting);
    rangemap_each (entry, &map->coverage, ALL_ADDRESSES)
        if (entry->number > from)
            entry->number -= MIN(entry->number - from, before - map->size);
    if (!error && !(error = set_flags(map->file, O_APPEND)))
        error = map_lines_append_all(map->file, &map->size, map->owner->settings->max_output, &map->waiting);
    namemap_free(&map->waiting);
    map->next_rewrite = map->size < SMALL_MAP ? 0 : throttle_end(map->owner->target, begun);
    return error;
}

static void write_lines(struct map *map, bool waiting_too)
{
    waiting_too &= map->waiting.ranges.count > 0;
    if ((!map->batch.count && !waiting_too) || !is_untouched(map))
        return;
    int error = map_lines_append(map->file, &map->size, map->owner->settings->max_output,
                                 (struct text){(char *)map->batch.items, map->batch.count});
    map->batch.count = 0;
    if (error)
        fail(map, error);
    if (waiting_too && map->file && (error = rewrite(map)))
        fail(map, error);
    note_file(map);
}

void map_add(struct map *map, struct range range, const char *name)
{
    struct text text = text_of(name);
    if ((map->state == MAP_HOSTS || map->state == MAP_FILLED) &&
        map->owner->settings->output != OUTPUT_JITDUMP) {
        /* Live code is added once more at exit. This is for code that is gone by then. */
        if (map->waiting.names.count > WAITING_LIMIT || namemap_assign(&map->waiting, range, text))
            namemap_erase(&map->waiting, range);
        return;
    }
    if (map->state != MAP_OURS)
        return;
    bool overlaps = rangemap_overlap(&map->coverage, range);
    if (map->capped && !overlaps)
        return;
    uint64_t offset = map->size + map->batch.count;
    if (!map->waiting.ranges.count)
        map->settled = offset;
    rangemap_each (entry, &map->coverage, range)
        map->settled = MIN(map->settled, entry->number);
    int error = overlaps ? namemap_assign(&map->waiting, range, text)
                         : perfmap_put(&map->batch, (struct perfmap_line){range, text});
    if (error || (error = coverage_add_at(&map->coverage, range, offset))) {
        fail(map, error);
        return;
    }
    uint64_t unsettled = map->size - MIN(map->settled, map->size);
    bool crowded = map->waiting.names.count > MAX(WAITING_LIMIT, unsettled / WAITING_SHARE);
    if (crowded || map->batch.count >= BATCH_SIZE)
        write_lines(map, crowded);
}

uint64_t map_flush(struct map *map, uint64_t now)
{
    write_lines(map, now >= map->next_rewrite);
    return map->state == MAP_OURS && map->waiting.ranges.count ? map->next_rewrite : NEVER;
}

void map_finish(struct map *map)
{
    write_lines(map, true);
    if (!is_untouched(map))
        return;
    owner_seal(map->owner, map->file);
    note_file(map);
}

bool map_is_hosts(struct map *map)
{
    const char *cause;
    if (map->state == MAP_UNUSED && owner_of(map->owner, path_of(map), &cause) == OWNER_HOST)
        map->state = MAP_HOSTS;
    return !is_untouched(map) && map->state == MAP_HOSTS;
}

/* The host then finds no file, as it would without us. */
static void remove_file(struct map *map)
{
    if (sys(SYS_unlinkat, AT_FDCWD, map->path, 0) && map->file)
        sys(SYS_ftruncate, file_fd(map->file), 0);
}

void map_yield(struct map *map, const char *path)
{
    if (map->state == MAP_UNUSED)
        map->path[0] = 0; /* the host may have got another /tmp since */
    if (!folder_same_path(path, path_of(map)))
        return;
    write_lines(map, false);
    if (is_untouched(map)) {
        map_lines_each(map->file, map->size, &map->waiting, wait_with_line);
        remove_file(map);
    } else if (map->state == MAP_UNUSED || map->state == MAP_FAILED) {
        const char *cause;
        enum ownership owner = owner_of(map->owner, map->path, &cause);
        bool has_our_lines = map->state == MAP_FAILED && map->size && owner == OWNER_HOST;
        if (has_our_lines || owner == OWNER_STALE || owner == OWNER_SEALED)
            remove_file(map);
    } else {
        return;
    }
    map->size = 0;
    leave(map, MAP_HOSTS);
}

void map_abandon(struct map *map)
{
    leave(map, MAP_UNUSED);
    *map = (struct map){.owner = map->owner};
}
