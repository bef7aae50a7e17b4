/* Follows the jitdump files that the host writes itself. Our copy of each record is stamped just before
 * theirs, so perf takes theirs, and our dump is still complete by itself. */
#include "jitdump.h"

#include "capture/native/symbols.h"
#include "capture/output/follow.h"
#include "capture/output/output.h"
#include "os/log.h"
#include "os/maps.h"
#include "os/sys.h"
#include "preload/engine/part.h"
#include "runtimes/host.h"

#include <stdio.h>
#include <sys/mman.h>

enum { LARGEST_RECORD = 4 * LARGEST_REPORTED_FUNCTION };

struct dump {
    struct follow file;
    struct jitdump_header header;
    bool begun, refused;
    uint64_t lines_for; /* the address of the next load, if there are lines */
    struct reported_lines VEC(struct reported_line) lines; /* of that load */
    struct bytes files;
};

static struct dumps VEC(struct dump) dumps;

/* A dump is found by its executable mapping, which follows soon after the host opens it, or never. The pause
 * between searches doubles. */
static uint64_t next_search, search_pause;

static void follow_dump(const char *path)
{
    vec_each (dump, &dumps)
        if (strcmp(dump->file.path, path) == 0)
            return;
    struct dump dump = {0};
    if (follow_open(&dump.file, path, 0) || vec_push(&dumps, dump))
        follow_close(&dump.file);
}

static void search(void)
{
    char name[32];
    snprintf(name, sizeof name, "/jit-%d.dump", sys_pid());
    struct maps maps = {0};
    if (!maps_read(&maps)) {
        vec_each (mapping, &maps.mappings) {
            const char *tail = mapping->prot & PROT_EXEC ? strrchr(mapping->path, '/') : NULL;
            if (tail && strcmp(tail, name) == 0 && !output_owns_dump(engine_output(), mapping->path))
                follow_dump(mapping->path);
        }
    }
    maps_free(&maps);
}

static void take_lines(struct dump *dump, struct jitdump_debug debug)
{
    dump->lines.count = dump->files.count = 0;
    dump->lines_for = debug.address;
    struct reported_line last = {0};
    for (struct jitdump_line line; jitdump_next_line(&debug, &line);) {
        uint64_t offset = line.address - debug.address;
        if (offset < last.offset || offset >= LARGEST_REPORTED_FUNCTION || !line.file[0])
            continue;
        if (!dump->files.count || strcmp(line.file, (char *)dump->files.items + last.file) != 0) {
            last.file = dump->files.count;
            if (vec_append(&dump->files, line.file, strlen(line.file) + 1))
                return;
        }
        last = (struct reported_line){offset, line.line, last.file};
        if (vec_push(&dump->lines, last))
            return;
    }
}

static void take_record(struct dump *dump, const struct jitdump_record *record)
{
    /* A stamp on another clock than ours is of no use. */
    bool timed = !dump->header.tsc && record->stamp > 1 && record->stamp <= sys_now();
    struct reported_symbol claim = {.stamp = timed ? record->stamp - 1 : 0};
    if (record->kind == JITDUMP_DEBUG) {
        take_lines(dump, record->debug);
    } else if (record->kind == JITDUMP_MOVE) {
        claim.range = (struct range){record->move.to, record->move.to + record->move.size};
        claim.moved_from = record->move.from;
    } else if (record->kind == JITDUMP_LOAD) {
        claim.range = code_range(record->load.code);
        claim.name = record->load.name;
        claim.code = record->load.code.bytes;
        claim.lines = dump->lines.items;
        while (dump->lines_for == claim.range.start && claim.line_count < dump->lines.count &&
               claim.lines[claim.line_count].offset < range_size(claim.range))
            claim.line_count++;
        claim.files = (const char *)dump->files.items;
        claim.files_size = claim.line_count ? dump->files.count : 0;
        dump->lines_for = 0;
    }
    if (is_function_range(claim.range) && !symbols_is_native(claim.range.start))
        claim_apply(&claim);
}

/* Returns the size of the header or record at `bytes`, 0 if it is not whole yet, or a negative errno value.
 */
static long take_next(struct dump *dump, const uint8_t *bytes, size_t size)
{
    struct jitdump_record record = {0};
    long taken = dump->begun ? jitdump_read_record(bytes, size, &record)
                             : jitdump_read_header(bytes, size, &dump->header);
    if (taken <= 0)
        return !taken && size > LARGEST_RECORD ? -EFBIG : taken;
    if (dump->begun)
        take_record(dump, &record);
    dump->begun = true;
    return dump->header.ours ? -EALREADY : taken;
}

static void read_dump(struct dump *dump)
{
    struct follow *file = &dump->file;
    while (!dump->refused && follow_read(file) > 0) {
        dump->begun &= !file->restarted;
        file->restarted = false;
        size_t done = 0;
        long taken;
        while ((taken = take_next(dump, file->unread.items + done, file->unread.count - done)) > 0)
            done += taken;
        follow_consume(file, done);
        if (taken < 0) {
            log_stats("jitdump: no more names are read from %s: %E", file->path, (int)taken);
            dump->refused = true;
            vec_free(&file->unread);
        }
    }
}

static void poll_dumps(uint64_t now, bool last)
{
    if (names_telling() == TELLING_NOW || !engine_output())
        return;
    if (engine_host_has_dump() && (last || now >= next_search)) {
        search_pause = MAX(2 * search_pause, 5 * MILLISECOND);
        next_search = now + search_pause;
        search();
    }
    vec_each (dump, &dumps)
        read_dump(dump);
}

static void forked(void)
{
    vec_each (dump, &dumps) {
        follow_close(&dump->file);
        vec_free(&dump->lines);
        vec_free(&dump->files);
    }
    vec_free(&dumps);
    next_search = search_pause = 0;
}

const struct runtime_host jitdump_source = {.name = "jitdump", .poll = poll_dumps, .forked = forked};
