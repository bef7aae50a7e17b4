/* Gives late hints to code that is gone. Nothing of it is in memory, so the dump is replayed. */
#include "capture/output/revise.h"

#include "capture/output/chunks.h"
#include "hint_policy.h"
#include "timeline.h"

/* A load in the dump that a hint on shapes renames. */
struct renamed_load {
    uint64_t stamp; /* as in the dump */
    uint64_t fingerprint;
    struct hint_match match;
    uint32_t placement;
};

struct revision {
    struct followed_hints *hints;
    struct unwind_tables *unwind;
    struct code_timeline timeline;
    struct renamed_loads VEC(struct renamed_load) renamed;
    struct shape_holders holders;
    struct hint_match entry_match;
    struct bytes name;
};

/* Only the scanner's names tell a fingerprint, and that no address hint gave them. */
static int match_load(void *context, const struct jitdump_record *record)
{
    struct revision *revision = context;
    if (record->kind != JITDUMP_LOAD)
        return 0;
    const struct hints *shapes = revision->hints->shapes;
    enum jitdump_role role = jitdump_role(&revision->timeline.header, record->load.index);
    struct code code = record->load.code;
    if (role != JITDUMP_ENTRY || revision->hints->records->settings->code == CODE_ZEROS)
        code.size = 0;
    struct renamed_load load = {record->stamp, .placement = revision->timeline.placements.count - 1};
    if (shapes && name_to_fingerprint(text_of(record->load.name), &load.fingerprint))
        load.match =
            role == JITDUMP_PART ? revision->entry_match : hints_match(shapes, load.fingerprint, code);
    revision->entry_match = load.match;
    return load.match.name ? vec_push(&revision->renamed, load) : 0;
}

static int take_chunk(void *context, const uint8_t *bytes, size_t size, uint64_t offset, size_t *used)
{
    struct code_timeline *timeline = context;
    int error = timeline_feed(timeline, bytes, size);
    *used = timeline->offset - offset;
    return error;
}

/* A load that was made in a table area is moved to its real place at once. */
static int find_holders(struct revision *revision)
{
    const struct code_placements *placements = &revision->timeline.placements;
    vec_each (load, &revision->renamed) {
        const struct code_placement *place = &placements->items[load->placement];
        if (load->placement + 1 < placements->count && place[1].load == place->load &&
            place[1].stamp == place->stamp)
            place = &placements->items[++load->placement];
        if (revision->timeline.loads.items[place->load].entry == place->load &&
            shape_holders_add(&revision->holders, load->fingerprint,
                              (struct shape_holder){place->range.start, 0}, false) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Writes the part of `place` that is at `range` under another name, with its first stamp. */
static void write_again(struct revision *revision, const struct code_placement *place, struct range range,
                        const char *name)
{
    struct records *records = revision->hints->records;
    const struct code_load *load = &revision->timeline.loads.items[place->load];
    struct dump *dump = &records->dump;
    size_t size = range_size(range);
    uint8_t *bytes = dump->file && !dump->capped ? mem_alloc(size) : NULL;
    if (bytes &&
        file_read(dump->file, load->code + (range.start - place->range.start), bytes, size) == (long)size) {
        uint64_t index;
        if (load->has_frame_pointer)
            unwind_tables_put_frame_pointer(revision->unwind, load->stamp);
        int error = dump_load(dump, load->stamp, (struct code){range.start, bytes, size}, name,
                              JITDUMP_ADDITION, &index);
        dump_commit(dump, error, load->stamp, range);
    }
    mem_free(bytes);
    /* samply drops whatever a record overlaps, however old its stamp. */
    for (const struct range_entry *entry; (entry = rangemap_overlap(&records->table.pieces, range));) {
        range.start = entry->range.end;
        records_renew(records, entry->range);
    }
}

/* Renames what is left of `load` where the timeline now stands: in the dump, or else in the map. */
static void rename_present(struct revision *revision, const struct renamed_load *load, bool in_dump)
{
    const struct code_placement *place = &revision->timeline.placements.items[load->placement];
    revision->name.count = 0;
    if (hint_put_name(&revision->name, load->match, shape_is_shared(&revision->holders, load->fingerprint)))
        return;
    const char *name = (const char *)revision->name.items;
    rangemap_each (entry, &revision->timeline.present, place->range) {
        if (entry->number != load->placement)
            continue;
        if (in_dump)
            write_again(revision, place, entry->range, name);
        else
            map_add(&revision->hints->records->map, entry->range, name);
    }
}

/* An address hint names the last occupant, unless a later move put that there. */
static void rename_orphans(struct revision *revision)
{
    const struct code_timeline *timeline = &revision->timeline;
    struct records *records = revision->hints->records;
    struct range rest = ALL_ADDRESSES, range;
    for (const char *name; (name = namemap_within(&revision->hints->addresses->orphans, rest, &range));
         rest.start = range.end) {
        rangemap_each (entry, &timeline->present, range) {
            const struct code_placement *place = &timeline->placements.items[entry->number];
            if (place->stamp != timeline->loads.items[place->load].stamp)
                continue;
            write_again(revision, place, range_clip(range, entry->range), name);
            map_add(&records->map, range_clip(range, entry->range), name);
        }
    }
}

/* The dump gets all that no record with the same stamp replaced, and the map the last occupants. */
static void rename_all(struct revision *revision)
{
    vec_sort(&revision->renamed, compare_leading_u64);
    vec_each (load, &revision->renamed) {
        if (timeline_advance(&revision->timeline, load->stamp))
            return;
        rename_present(revision, load, true);
    }
    if (timeline_advance(&revision->timeline, NEVER))
        return;
    vec_each (load, &revision->renamed)
        rename_present(revision, load, false);
    rename_orphans(revision);
}

void revise_dump(struct followed_hints *hints, struct unwind_tables *unwind)
{
    struct records *records = hints->records;
    /* Live code is then in the dump under its new names, which rules its older records out. */
    records_write(records, 0, NEVER);
    dump_flush(&records->dump);
    struct range offsets = {records->dump.first, records->dump.size};
    struct revision revision = {
        hints, unwind, .timeline = {match_load, &revision, .header.ours = true, .offset = offsets.start}};
    if (records->dump.file && !chunks_each(records->dump.file, offsets, &revision.timeline, take_chunk) &&
        !find_holders(&revision))
        rename_all(&revision);
    timeline_free(&revision.timeline);
    shape_holders_free(&revision.holders);
    vec_free(&revision.renamed);
    vec_free(&revision.name);
    namemap_free(&hints->addresses->orphans);
}
