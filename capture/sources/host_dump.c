/* Follows the jitdump files that the host writes itself. Our copy of each record is stamped just before
 * theirs, so perf takes theirs, and our dump is still complete by itself. */
#include "capture/sources/host_dump.h"

#include "capture/output/follow.h"
#include "jitdump.h"
#include "os/log.h"

#include <stdio.h>
#include <sys/mman.h>

enum { LARGEST_RECORD = 4 * LARGEST_REPORTED_FUNCTION };

struct host_dump {
    struct follow file;
    struct jitdump_header header;
    bool begun, refused;
    uint64_t lines_for;                                /* the address of the next load, if there are lines */
    struct dump_lines VEC(struct reported_line) lines; /* of that load */
    struct bytes files;
};

struct dump_reading {
    struct target *target;
    struct symbol_sink sink;
    bool reads_ours;
};

static void follow_dump(struct host_dumps *dumps, const char *path)
{
    vec_each (dump, &dumps->files)
        if (strcmp(dump->file.path, path) == 0)
            return;
    struct host_dump dump = {0};
    if (follow_open(&dump.file, path, 0) || vec_push(&dumps->files, dump))
        follow_close(&dump.file);
}

static void search(struct host_dumps *dumps, struct target *target, const struct output_state *output)
{
    char name[32];
    snprintf(name, sizeof name, "/jit-%d.dump", target->own_pid);
    if (target_refresh_mappings(target))
        return;
    for (struct mapping at = {0}; target_find_mapping(target, at.range.end, PROT_EXEC, &at);) {
        const char *tail = strrchr(at.path, '/');
        struct bytes path = {0};
        if (tail && strcmp(tail, name) == 0 && !output_owns_dump(output, at.path) &&
            !target_root(target, &path) && !bytes_printf(&path, "%s", at.path))
            follow_dump(dumps, (char *)path.items);
        vec_free(&path);
    }
}

static void take_lines(struct host_dump *dump, struct jitdump_debug debug)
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

static void take_record(struct host_dump *dump, struct dump_reading reading,
                        const struct jitdump_record *record)
{
    /* A stamp on another clock than ours is of no use. */
    bool timed = !dump->header.tsc && record->stamp > 1 && record->stamp <= target_now(reading.target);
    struct reported_symbol symbol = {.stamp = timed ? record->stamp - 1 : 0};
    if (record->kind == JITDUMP_DEBUG) {
        take_lines(dump, record->debug);
    } else if (record->kind == JITDUMP_MOVE) {
        symbol.range = (struct range){record->move.to, record->move.to + record->move.size};
        symbol.moved_from = record->move.from;
    } else if (record->kind == JITDUMP_LOAD) {
        symbol.range = code_range(record->load.code);
        symbol.name = record->load.name;
        symbol.code = record->load.code.bytes;
        symbol.lines = dump->lines.items;
        while (dump->lines_for == symbol.range.start && symbol.line_count < dump->lines.count &&
               symbol.lines[symbol.line_count].offset < range_size(symbol.range))
            symbol.line_count++;
        symbol.files = (const char *)dump->files.items;
        symbol.files_size = symbol.line_count ? dump->files.count : 0;
        dump->lines_for = 0;
    }
    reading.sink.take(reading.sink.context, &symbol);
}

/* Returns the size of the header or record at `bytes`, 0 if it is not whole yet, or a negative errno value.
 */
static long take_next(struct host_dump *dump, struct dump_reading reading, const uint8_t *bytes, size_t size)
{
    struct jitdump_record record = {0};
    long taken = dump->begun ? jitdump_read_record(bytes, size, &record)
                             : jitdump_read_header(bytes, size, &dump->header);
    if (taken <= 0)
        return !taken && size > LARGEST_RECORD ? -EFBIG : taken;
    if (dump->begun)
        take_record(dump, reading, &record);
    dump->begun = true;
    return dump->header.ours && !reading.reads_ours ? -EALREADY : taken;
}

static void read_dump(struct host_dump *dump, struct dump_reading reading)
{
    struct follow *file = &dump->file;
    while (!dump->refused && follow_read(file) > 0) {
        dump->begun &= !file->restarted;
        file->restarted = false;
        size_t done = 0;
        long taken;
        while ((taken = take_next(dump, reading, file->unread.items + done, file->unread.count - done)) > 0)
            done += taken;
        follow_consume(file, done);
        if (taken < 0) {
            log_stats("jitdump: no more names are read from %s: %E", file->path, (int)taken);
            dump->refused = true;
            vec_free(&file->unread);
        }
    }
}

void host_dumps_poll(struct host_dumps *dumps, struct target *target, const struct output_state *output,
                     bool last, struct symbol_sink sink)
{
    uint64_t now = target_now(target);
    if (dumps->expected && (last || now >= dumps->next_search)) {
        dumps->search_pause = MAX(2 * dumps->search_pause, 5 * MILLISECOND);
        dumps->next_search = now + dumps->search_pause;
        search(dumps, target, output);
    }
    vec_each (dump, &dumps->files)
        read_dump(dump, (struct dump_reading){target, sink, dumps->reads_ours});
}

void host_dumps_free(struct host_dumps *dumps)
{
    vec_each (dump, &dumps->files) {
        follow_close(&dump->file);
        vec_free(&dump->lines);
        vec_free(&dump->files);
    }
    vec_free(&dumps->files);
    *dumps = (struct host_dumps){0};
}
