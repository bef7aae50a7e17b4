/* Replays a jitdump: loads and moves become placements, which are applied in order of time. */
#include "timeline.h"

static int place(struct code_timeline *timeline, uint64_t stamp, struct range range, uint32_t load)
{
    if (vec_reserve(&timeline->waiting, 1) ||
        vec_push(&timeline->placements, (struct code_placement){stamp, range, timeline->offset, load}))
        return -ENOMEM;
    timeline->is_sorted = false;
    return vec_push(&timeline->waiting, (struct waiting_placement){stamp, timeline->placements.count - 1});
}

/* `bytes` are the record's. */
static int take_load(struct code_timeline *timeline, const struct jitdump_record *record,
                     const uint8_t *bytes)
{
    uint32_t id = timeline->loads.count;
    enum jitdump_role role = jitdump_role(&timeline->header, record->load.index);
    struct code_load load = timeline->next;
    timeline->next = (struct code_load){0};
    load.range = code_range(record->load.code);
    load.stamp = record->stamp;
    load.record = timeline->offset;
    load.name = load.record + ((const uint8_t *)record->load.name - bytes);
    load.code = load.record + (record->load.code.bytes - bytes);
    load.entry = role == JITDUMP_ENTRY        ? id
                 : role == JITDUMP_PART && id ? timeline->loads.items[id - 1].entry
                                              : NO_LOAD;
    if (vec_push(&timeline->loads, load))
        return -ENOMEM;
    if (load.entry != NO_LOAD)
        timeline->loads.items[load.entry].parts++;
    int error =
        hashmap_put(&timeline->by_index, (struct hashmap_entry){.key = record->load.index, .number = id});
    return error ? error : place(timeline, record->stamp, load.range, id);
}

static int take_move(struct code_timeline *timeline, const struct jitdump_record *record)
{
    const struct jitdump_move *move = &record->move;
    const struct hashmap_entry *found = hashmap_find(&timeline->by_index, move->index);
    if (!found)
        return 0;
    uint64_t size = MIN(move->size, range_size(timeline->loads.items[found->number].range));
    return place(timeline, record->stamp, (struct range){move->to, move->to + size}, found->number);
}

static int take_record(struct code_timeline *timeline, const struct jitdump_record *record,
                       const uint8_t *bytes)
{
    if (record->kind == JITDUMP_LOAD)
        return take_load(timeline, record, bytes);
    if (record->kind == JITDUMP_MOVE)
        return take_move(timeline, record);
    if (record->kind == JITDUMP_DEBUG)
        timeline->next.debug = timeline->offset;
    if (record->kind == JITDUMP_UNWIND) {
        timeline->next.unwind = timeline->offset;
        timeline->next.mapped_tables = record->unwind.mapped_size;
        timeline->next.has_frame_pointer = record->unwind.size == record->unwind.header_size;
    }
    return 0;
}

int timeline_feed(struct code_timeline *timeline, const uint8_t *bytes, size_t size)
{
    size_t at = 0;
    if (!timeline->offset) {
        long first = jitdump_read_header(bytes, size, &timeline->header);
        if (first <= 0)
            return (int)first;
        timeline->offset = at = first;
    }
    for (;;) {
        struct jitdump_record record;
        long step = jitdump_read_record(bytes + at, size - at, &record);
        if (step <= 0)
            return (int)step;
        if (record.kind == JITDUMP_CLOSE && at + step == size)
            return 0;
        int error = take_record(timeline, &record, bytes + at);
        at += step;
        timeline->offset += step;
        if (error || (timeline->observe && (error = timeline->observe(timeline->context, &record))))
            return error;
    }
}

static int compare_latest_first(const void *left, const void *right)
{
    const struct waiting_placement *a = left, *b = right;
    return a->stamp != b->stamp ? compare_leading_u64(b, a)
                                : (a->placement < b->placement) - (a->placement > b->placement);
}

uint64_t timeline_next_stamp(struct code_timeline *timeline)
{
    struct waiting_placements *waiting = &timeline->waiting;
    if (!timeline->is_sorted)
        vec_sort(waiting, compare_latest_first);
    timeline->is_sorted = true;
    return waiting->count ? waiting->items[waiting->count - 1].stamp : NEVER;
}

/* Over all but what has a later stamp. */
static int apply(struct code_timeline *timeline, uint32_t id)
{
    const struct code_placement *placements = timeline->placements.items;
    struct range rest = placements[id].range;
    int error = 0;
    while (!error && rest.start < rest.end) {
        const struct range_entry *later = rangemap_overlap(&timeline->present, rest);
        while (later && placements[later->number].stamp <= placements[id].stamp)
            later = rangemap_overlap(&timeline->present, (struct range){later->range.end, rest.end});
        struct range won = {rest.start, later ? later->range.start : rest.end};
        rest.start = later ? later->range.end : rest.end;
        if (won.start < won.end)
            error = rangemap_assign(&timeline->present, (struct range_entry){.range = won, .number = id});
    }
    return error;
}

int timeline_advance(struct code_timeline *timeline, uint64_t stamp)
{
    int error = 0;
    while (!error && timeline->waiting.count && timeline_next_stamp(timeline) <= stamp)
        error = apply(timeline, timeline->waiting.items[--timeline->waiting.count].placement);
    return error;
}

const struct code_placement *timeline_at(const struct code_timeline *timeline, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&timeline->present, address);
    return entry ? &timeline->placements.items[entry->number] : NULL;
}

void timeline_free(struct code_timeline *timeline)
{
    vec_free(&timeline->loads);
    vec_free(&timeline->placements);
    vec_free(&timeline->waiting);
    rangemap_free(&timeline->present);
    hashmap_free(&timeline->by_index);
    *timeline = (struct code_timeline){0};
}
