/* Replays a dump as perf would, to see which of its records the samples fall on. */
#include "cli/inject/prune.h"

#include "cli/terminal.h"
#include "ehframe.h"

static struct range span(uint64_t start, uint64_t size)
{
    return (struct range){start, start + MIN(size, UINT64_MAX - start)};
}

static int stop_at_close(void *context, const struct jitdump_record *record)
{
    (void)context;
    return record->kind == JITDUMP_CLOSE ? -ECANCELED : 0;
}

int pruned_dump_parse(struct pruned_dump *dump, const uint8_t *bytes, size_t size)
{
    *dump = (struct pruned_dump){bytes, size, .timeline.observe = stop_at_close};
    struct code_timeline *timeline = &dump->timeline;
    if (timeline_feed(timeline, bytes, size) == -ENOMEM)
        must(-ENOMEM);
    /* perf maps a load's unwind tables behind its code, over whatever is there. */
    vec_each (placement, &timeline->placements) {
        const struct code_load *load = &timeline->loads.items[placement->load];
        if (load->mapped_tables && !placement_is_move(timeline, placement))
            placement->range =
                span(load->range.start, ehframe_offset(range_size(load->range)) + load->mapped_tables);
    }
    return timeline->offset ? 0 : -EBADMSG;
}

void pruned_dump_free(struct pruned_dump *dump)
{
    timeline_free(&dump->timeline);
    free(dump->kept);
}

void pruned_dump_choose(struct pruned_dump *dump, const struct sampled_addresses *addresses)
{
    struct code_timeline *timeline = &dump->timeline;
    const struct code_placements *placements = &timeline->placements;
    dump->kept = zeroed(placements->count, sizeof *dump->kept);
    for (size_t i = 0; addresses && i < addresses->count; i++) {
        must(timeline_advance(timeline, addresses->items[i].stamp));
        /* A return address counts as the byte before it. */
        rangemap_each (entry, &timeline->present, span(addresses->items[i].address - 1, 2))
            dump->kept[entry->number] = true;
    }
    /* A move needs its load, which comes before it. */
    bool *needed = zeroed(timeline->loads.count, sizeof *needed);
    for (size_t i = placements->count; i--;) {
        const struct code_placement *placement = &placements->items[i];
        dump->kept[i] |= !addresses || (needed[placement->load] && !placement_is_move(timeline, placement));
        needed[placement->load] |= dump->kept[i];
    }
    free(needed);
}

/* Returns its size. */
static size_t read_record(const struct pruned_dump *dump, uint64_t offset, struct jitdump_record *record)
{
    return jitdump_read_record(dump->bytes + offset, dump->size - offset, record);
}

static void copy_record(const struct pruned_dump *dump, uint64_t offset, struct bytes *out)
{
    struct jitdump_record record;
    if (offset)
        must(vec_append(out, dump->bytes + offset, read_record(dump, offset, &record)));
}

size_t pruned_dump_write(const struct pruned_dump *dump, uint32_t pid, struct bytes *out)
{
    const struct code_timeline *timeline = &dump->timeline;
    struct jitdump_header header = timeline->header;
    header.pid = pid;
    must(jitdump_put_header(out, &header));
    size_t functions = 0;
    vec_each (placement, &timeline->placements) {
        if (!dump->kept[placement - timeline->placements.items])
            continue;
        struct jitdump_record record;
        read_record(dump, placement->record, &record);
        if (record.kind == JITDUMP_MOVE) {
            record.move.pid = record.move.tid = pid;
            must(jitdump_put_move(out, record.stamp, &record.move));
            continue;
        }
        copy_record(dump, timeline->loads.items[placement->load].debug, out);
        copy_record(dump, timeline->loads.items[placement->load].unwind, out);
        record.load.pid = record.load.tid = pid;
        must(jitdump_put_load(out, record.stamp, &record.load));
        functions++;
    }
    return functions;
}
