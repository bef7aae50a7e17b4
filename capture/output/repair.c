/* Where perf inject keeps a mapping's events, each flip to executable hides all earlier records. A flip is
 * repaired by stamping the code anew, but only once it is known to have lasted: hosts flip in bursts. */
#include "capture/output/repair.h"

#include "capture/output/coverage.h"

/* The host's CPU time after a flip that is worth a repair: at the least, and for each record that it takes.
 * PHP compiles a trace in under 300 us, and the second bounds the dump's growth at 2.5 MB a second. */
#define LEAST_WORTH (500 * MICROSECOND)
#define WORTH_OF_RECORD (25 * MICROSECOND)

enum { REMEMBERED_REPAIRS = 4096 };

struct flip {
    uint64_t stamp, cpu;
    uint64_t worth; /* what the repair is known to cost at the least */
};

static void add_flip(struct repairs *repairs, struct range range, struct flip flip)
{
    void *copy = range.start < range.end ? mem_alloc(sizeof flip) : NULL;
    if (copy &&
        rangemap_insert(&repairs->flips, (struct range_entry){range, {memcpy(copy, &flip, sizeof flip)}}))
        mem_free(copy);
}

static void drop_flip(struct repairs *repairs, struct range_entry entry, struct range cut)
{
    struct flip *flip = entry.pointer;
    rangemap_remove(&repairs->flips, entry.range.start);
    add_flip(repairs, (struct range){entry.range.start, cut.start}, *flip);
    add_flip(repairs, (struct range){cut.end, entry.range.end}, *flip);
    mem_free(flip);
}

/* Counts no further than twice the time that has passed, so that judging is never the larger cost. */
static uint64_t worth_of(const struct codetable *table, struct range range, uint64_t lasted)
{
    uint64_t worth = 0;
    rangemap_each (entry, &table->pieces, range)
        if ((worth += WORTH_OF_RECORD) > 2 * lasted)
            break;
    return worth;
}

static void remember(struct repair_list *done, struct repair repair)
{
    if (done->count == REMEMBERED_REPAIRS) {
        done->count /= 2;
        memmove(done->items, done->items + done->count, done->count * sizeof repair);
    }
    if (!vec_push(done, repair))
        vec_sort(done, compare_leading_u64);
}

static void repair(struct repairs *repairs, struct range range, uint64_t stamp)
{
    struct dump *dump = &repairs->records->dump;
    records_write(repairs->records, 0, stamp); /* first, as samply goes by the order in the file */
    remember(&repairs->done, (struct repair){stamp, range});
    struct range at = {range.start, range.start};
    for (const struct range_entry *entry;
         dump->file && !dump->capped &&
         (entry = rangemap_overlap(&repairs->records->table.pieces, (struct range){at.end, range.end}));) {
        const struct piece *piece = entry->pointer;
        at = entry->range;
        if (piece->load || piece->stamp >= stamp)
            continue;
        /* Tables behind the code are hidden too, and no move brings them back. */
        if (!piece->index || piece->tail) {
            records_renew(repairs->records, at);
        } else {
            uint64_t written = dump_stamp(dump, stamp);
            dump_commit(dump, dump_move(dump, written, piece->index, at.start, at), written, at);
        }
    }
}

/* Repairs the entry's flip in `range` if that is worth it by `now`. */
static bool judge(struct repairs *repairs, struct range_entry entry, struct range range, uint64_t now,
                  bool final)
{
    struct flip *flip = entry.pointer;
    /* A process's CPU time jumps by a tick for each of its other threads, ours too. */
    uint64_t lasted = MIN(repairs->cpu - MIN(flip->cpu, repairs->cpu), now - MIN(flip->stamp, now));
    if (lasted < LEAST_WORTH ||
        (!final && (flip->worth = worth_of(&repairs->records->table, range, lasted)) > lasted))
        return false;
    repair(repairs, range, flip->stamp);
    return true;
}

void repair_note_flip(struct repairs *repairs, struct range range, uint64_t stamp, uint64_t cpu)
{
    if (!repairs->records->dump.file)
        return;
    repairs->cpu = cpu;
    for (const struct range_entry *found; (found = rangemap_overlap(&repairs->flips, range));) {
        struct range_entry entry = *found;
        judge(repairs, entry, range_clip(entry.range, range), stamp, false);
        drop_flip(repairs, entry, range_clip(entry.range, range));
    }
    add_flip(repairs, range, (struct flip){stamp, cpu, 0});
    coverage_add(&repairs->hidden, range);
}

void repair_settle(struct repairs *repairs, struct range range, uint64_t now, bool final)
{
    for (const struct range_entry *found; (found = rangemap_overlap(&repairs->flips, range));) {
        struct range_entry entry = *found;
        struct range common = range_clip(entry.range, range);
        const struct flip *flip = entry.pointer;
        if ((final || repairs->cpu >= flip->cpu + flip->worth) && judge(repairs, entry, common, now, final))
            drop_flip(repairs, entry, common);
        range.start = common.end;
    }
}

int repair_replay(struct repairs *repairs, uint64_t index, struct range range, uint64_t stamp)
{
    const struct repair_list *done = &repairs->done;
    size_t first = done->count;
    while (first && done->items[first - 1].stamp > stamp)
        first--;
    int error = 0;
    for (size_t i = first; !error && i < done->count; i++)
        if (range_overlaps(done->items[i].range, range))
            error =
                dump_move(&repairs->records->dump, dump_stamp(&repairs->records->dump, done->items[i].stamp),
                          index, range.start, range);
    return error;
}

void repair_reset(struct repairs *repairs)
{
    rangemap_each (entry, &repairs->flips, ALL_ADDRESSES)
        mem_free(entry->pointer);
    rangemap_free(&repairs->flips);
    vec_free(&repairs->done);
}
