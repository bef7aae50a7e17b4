/* Marks the records that are needed, and punches holes between them. */
#include "cli/recording/dump_gaps.h"

#include "cli/terminal.h"
#include "timeline.h"

#include <fcntl.h>
#include <unistd.h>

enum { BLOCK = 4096, LONGEST_GAP = 1 << 30 };

static void mark(struct hashmap *needed, uint64_t record)
{
    must_have(hashmap_add(needed, record));
}

/* A function's parts are known by their order, so they stay together. */
static void mark_placement(struct hashmap *needed, const struct code_timeline *timeline, size_t id)
{
    const struct code_placement *placement = &timeline->placements.items[id];
    const struct code_load *loads = timeline->loads.items, *own = &loads[placement->load];
    const struct code_load *first = own->entry == NO_LOAD ? own : &loads[own->entry];
    bool is_marked = hashmap_find(needed, first->record);
    for (const struct code_load *part = first; !is_marked && part < first + MAX(first->parts, 1); part++) {
        mark(needed, part->record);
        mark(needed, part->debug);
        mark(needed, part->unwind);
    }
    mark(needed, placement->record);
}

static void mark_present(struct hashmap *needed, struct code_timeline *timeline, uint64_t stamp)
{
    must(timeline_advance(timeline, stamp));
    rangemap_each (entry, &timeline->present, ALL_ADDRESSES)
        mark_placement(needed, timeline, entry->number);
}

static int make_gap(int descriptor, struct range gap)
{
    struct bytes prefix = {0};
    must(jitdump_put_gap(&prefix, range_size(gap)));
    bool is_done = pwrite(descriptor, prefix.items, prefix.count, (off_t)gap.start) == (ssize_t)prefix.count;
    struct range hole = {align_up(gap.start + prefix.count, BLOCK), align_down(gap.end, BLOCK)};
    if (is_done && hole.start < hole.end)
        is_done = fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)hole.start,
                            (off_t)range_size(hole)) == 0;
    int error = is_done ? 0 : -errno;
    vec_free(&prefix);
    return error;
}

/* The runs of records before `end` that can go, and are not one gap already. */
static struct ranges find_gaps(struct contents dump, uint64_t end, uint64_t cutoff,
                               const struct hashmap *needed, uint64_t *kept)
{
    struct ranges gaps = {0};
    struct jitdump_record record;
    struct range run = {0};
    bool has_note = false; /* the first tells readers which runtime this is */
    for (uint64_t at = jitdump_read_header(dump.bytes, dump.size, &(struct jitdump_header){0}); at < end;) {
        uint64_t size = jitdump_read_record(dump.bytes + at, end - at, &record);
        bool is_note = record.kind == JITDUMP_NOTE;
        bool stays = record.stamp > cutoff || hashmap_find(needed, at) || (is_note && !has_note);
        has_note |= is_note;
        bool extends = run.end == at && range_size(run) + size <= LONGEST_GAP;
        if (stays) {
            *kept += size;
        } else {
            run = (struct range){extends ? run.start : at, at + size};
            if (gaps.count && gaps.items[gaps.count - 1].start == run.start)
                gaps.count--;
            if (extends || record.kind != JITDUMP_GAP)
                must(vec_push(&gaps, run));
        }
        at += size;
    }
    return gaps;
}

int dump_drop_old_code(const struct jit_file *dump, uint64_t cutoff, const struct stamps *forks,
                       uint64_t *kept)
{
    struct code_timeline timeline = {0};
    struct hashmap needed = {0};
    if (timeline_feed(&timeline, dump->contents.bytes, dump->contents.size) == -ENOMEM)
        must(-ENOMEM);
    vec_each (stamp, forks)
        mark_present(&needed, &timeline, *stamp);
    mark_present(&needed, &timeline, cutoff);
    vec_each (later, &timeline.waiting)
        mark_placement(&needed, &timeline, later->placement);
    mark(&needed, timeline.next.debug);
    mark(&needed, timeline.next.unwind);
    *kept = 0;
    uint64_t end = timeline.header.ours && !timeline.header.tsc ? timeline.offset : 0;
    struct ranges gaps = find_gaps(dump->contents, end, cutoff, &needed, kept);
    int descriptor = open(dump->path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW), error = descriptor < 0 ? -errno : 0;
    for (size_t i = 0; descriptor >= 0 && i < gaps.count; i++)
        error = make_gap(descriptor, gaps.items[i]) ?: error;
    if (descriptor >= 0)
        close(descriptor);
    vec_free(&gaps);
    hashmap_free(&needed);
    timeline_free(&timeline);
    return error;
}

void dump_copy_without_gaps(struct contents dump, FILE *out)
{
    if (!dump.size)
        return;
    long first = jitdump_read_header(dump.bytes, dump.size, &(struct jitdump_header){0});
    size_t at = first > 0 ? (size_t)first : dump.size;
    fwrite(dump.bytes, 1, at, out);
    struct jitdump_record record;
    for (long size; (size = jitdump_read_record(dump.bytes + at, dump.size - at, &record)) > 0; at += size)
        if (record.kind != JITDUMP_GAP)
            fwrite(dump.bytes + at, 1, size, out);
}
