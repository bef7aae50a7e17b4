/* Replays a dump as perf would, to see which of its records the samples fall on. */
#include "cli/inject/prune.h"

#include "cli/intern.h"
#include "cli/terminal.h"
#include "ehframe.h"

static struct range span(uint64_t start, uint64_t size)
{
    return (struct range){start, start + MIN(size, UINT64_MAX - start)};
}

int dump_parse(struct dump *dump, const uint8_t *bytes, size_t size)
{
    *dump = (struct dump){.bytes = bytes};
    long step = jitdump_read_header(bytes, size, &dump->header);
    if (step <= 0)
        return -EBADMSG;
    size_t at = step, start = at, tables = 0;
    struct jitdump_record record;
    for (; (step = jitdump_read_record(bytes + at, size - at, &record)) > 0 && record.kind != JITDUMP_CLOSE;
         at += step) {
        struct piece piece = {.stamp = record.stamp, .bytes = {start, at + step}, .last = at};
        if (record.kind == JITDUMP_UNWIND) {
            tables = record.unwind.mapped_size;
        } else if (record.kind == JITDUMP_LOAD) {
            struct code code = record.load.code;
            piece.code = span(code.address, tables ? ehframe_offset(code.size) + tables : code.size);
            piece.index = record.load.index;
            must(vec_push(&dump->pieces, piece));
            start = at + step;
            tables = 0;
        } else if (record.kind == JITDUMP_MOVE) {
            piece.code = span(record.move.to, record.move.size);
            piece.index = record.move.index;
            piece.is_move = true;
            must(vec_push(&dump->pieces, piece));
        }
    }
    return 0;
}

void dump_free(struct dump *dump)
{
    vec_free(&dump->pieces);
}

static int compare_in_time(const void *left, const void *right)
{
    const struct piece *a = *(struct piece *const *)left, *b = *(struct piece *const *)right;
    return a->stamp != b->stamp ? compare_leading_u64(&a->stamp, &b->stamp) : (a > b) - (a < b);
}

static void keep_sighted(struct dump *dump, const struct sightings *sightings)
{
    struct timeline VEC(struct piece *) timeline = {0};
    vec_each (piece, &dump->pieces)
        if (range_size(piece->code))
            must(vec_push(&timeline, piece));
    vec_sort(&timeline, compare_in_time);

    struct rangemap live = {0};
    size_t next = 0;
    vec_each (sighting, sightings) {
        for (; next < timeline.count && timeline.items[next]->stamp <= sighting->stamp; next++)
            must(rangemap_assign(&live, (struct range_entry){.range = timeline.items[next]->code,
                                                             .pointer = timeline.items[next]}));
        /* A return address counts as the byte before it. */
        rangemap_each (entry, &live, span(sighting->address - 1, 2))
            ((struct piece *)entry->pointer)->kept = true;
    }
    rangemap_free(&live);
    vec_free(&timeline);
}

void dump_choose(struct dump *dump, const struct sightings *sightings)
{
    if (sightings)
        keep_sighted(dump, sightings);
    struct intern moved = {0};
    vec_each (piece, &dump->pieces)
        if (piece->is_move && piece->kept)
            intern_add(&moved, &piece->index, sizeof piece->index);
    vec_each (piece, &dump->pieces)
        piece->kept |= !sightings ||
                       (!piece->is_move && intern_find(&moved, &piece->index, sizeof piece->index) != NO_ID);
    intern_free(&moved);
}

/* A move between a load and the records that lead up to it is a piece of its own. */
static void put_lead(const struct dump *dump, const struct piece *piece, struct bytes *out)
{
    struct jitdump_record record;
    for (uint64_t at = piece->bytes.start, size; at < piece->last; at += size) {
        size = jitdump_read_record(dump->bytes + at, piece->last - at, &record);
        if (record.kind == JITDUMP_DEBUG || record.kind == JITDUMP_UNWIND)
            must(vec_append(out, dump->bytes + at, size));
    }
}

size_t dump_write(const struct dump *dump, uint32_t pid, struct bytes *out)
{
    struct jitdump_header header = dump->header;
    header.pid = pid;
    must(jitdump_put_header(out, &header));
    size_t functions = 0;
    vec_each (piece, &dump->pieces) {
        if (!piece->kept)
            continue;
        struct jitdump_record record;
        jitdump_read_record(dump->bytes + piece->last, piece->bytes.end - piece->last, &record);
        if (piece->is_move) {
            record.move.pid = record.move.tid = pid;
            must(jitdump_put_move(out, record.stamp, &record.move));
            continue;
        }
        put_lead(dump, piece, out);
        record.load.pid = record.load.tid = pid;
        must(jitdump_put_load(out, record.stamp, &record.load));
        functions++;
    }
    return functions;
}
