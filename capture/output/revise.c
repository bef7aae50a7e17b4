/* Gives late hints to code that is gone. Nothing of it is in memory, so the dump is read again. */
#include "capture/output/state.h"

#include "capture/output/chunks.h"
#include "hash.h"

/* A load in the dump that a hint may rename. */
struct candidate {
    struct range range;
    uint64_t stamp; /* as in the dump */
    uint64_t bytes; /* their offset in the file */
    uint64_t index, fingerprint;
    struct hint_match match; /* no name if only an address hint is about it */
    bool has_frame_pointer;
    struct candidate *next;
};

struct revision {
    struct output_state *output;
    struct candidate *candidates; /* a list; the two maps point into it */
    struct rangemap shown; /* what no record with the same stamp replaced; each stamp has its own addresses */
    struct rangemap last;  /* the last occupants */
    struct rangemap stamps;  /* of the last occupants, candidates or not */
    struct rangemap holders; /* fingerprints, to the address that has each, or 0 if several do */
    struct candidate held;   /* the last load: a move out of its table area may follow */
    struct hint_match entry_match;
    bool frame_pointer_next;
};

static uint64_t offset_for(uint64_t stamp)
{
    return hash_bytes(&stamp, sizeof stamp) >> 1;
}

static struct range shifted(struct range range, uint64_t offset)
{
    return (struct range){range.start + offset, range.end + offset};
}

static void note_holder(struct revision *revision, const struct candidate *load)
{
    struct range_entry *holder = rangemap_at(&revision->holders, load->fingerprint);
    struct range key = {load->fingerprint, load->fingerprint + 1};
    if (!holder)
        rangemap_insert(&revision->holders, (struct range_entry){.range = key, .number = load->range.start});
    else if (holder->number != load->range.start)
        holder->number = 0;
}

/* Puts `candidate` over `range`, or with NULL takes the others off it. */
static int cover(struct rangemap *map, struct range range, struct candidate *candidate)
{
    return candidate ? rangemap_assign(map, (struct range_entry){range, {candidate}})
                     : rangemap_erase(map, range);
}

/* Notes a record as perf applies it: over those with no later stamp. `candidate` may be NULL. */
static int place(struct revision *revision, struct range range, uint64_t stamp, struct candidate *candidate)
{
    int error = cover(&revision->shown, shifted(range, offset_for(stamp)), candidate);
    while (!error && range.start < range.end) {
        const struct range_entry *later = rangemap_overlap(&revision->stamps, range);
        while (later && later->number <= stamp)
            later = rangemap_overlap(&revision->stamps, (struct range){later->range.end, range.end});
        struct range won = {range.start, later ? later->range.start : range.end};
        range.start = later ? later->range.end : range.end;
        if (won.start < won.end && !(error = cover(&revision->last, won, candidate)))
            error = rangemap_assign(&revision->stamps, (struct range_entry){.range = won, .number = stamp});
    }
    return error;
}

static int place_held(struct revision *revision)
{
    struct candidate load = revision->held, *kept = NULL;
    revision->held.range = (struct range){0, 0};
    if (!range_size(load.range))
        return 0;
    if (load.match.name || rangemap_overlap(&revision->output->hints.orphans.ranges, load.range)) {
        if (!(kept = mem_alloc(sizeof load)))
            return -ENOMEM;
        load.next = revision->candidates;
        *(revision->candidates = kept) = load;
    }
    if (load.match.name && load.index % JITDUMP_ROLES == JITDUMP_ENTRY)
        note_holder(revision, &load);
    return place(revision, load.range, load.stamp, kept);
}

/* Only the scanner's names tell a fingerprint, and that no address hint gave them. */
static void hold_load(struct revision *revision, const struct jitdump_record *record, uint64_t end)
{
    const struct hints *shapes = revision->output->hints.shapes;
    struct code code = record->load.code;
    struct candidate *held = &revision->held;
    *held = (struct candidate){code_range(code), record->stamp, end - code.size, record->load.index,
                               .has_frame_pointer = revision->frame_pointer_next};
    enum jitdump_role role = held->index % JITDUMP_ROLES;
    if (role != JITDUMP_ENTRY || revision->output->settings->code == CODE_ZEROS)
        code.size = 0;
    if (shapes && name_to_fingerprint(text_of(record->load.name), &held->fingerprint))
        held->match =
            role == JITDUMP_PART ? revision->entry_match : hints_match(shapes, held->fingerprint, code);
    revision->entry_match = held->match;
}

static int take_record(struct revision *revision, const struct jitdump_record *record, uint64_t end)
{
    const struct jitdump_move *move = &record->move;
    struct candidate *held = &revision->held;
    if (record->kind == JITDUMP_MOVE && range_size(held->range) && move->index == held->index &&
        record->stamp == held->stamp) {
        held->range = (struct range){move->to, move->to + move->size};
        return 0;
    }
    int error = place_held(revision);
    if (!error && record->kind == JITDUMP_MOVE)
        error = place(revision, (struct range){move->to, move->to + move->size}, record->stamp, NULL);
    if (record->kind == JITDUMP_LOAD)
        hold_load(revision, record, end);
    if (record->kind != JITDUMP_DEBUG)
        revision->frame_pointer_next = record->kind == JITDUMP_UNWIND && !record->unwind.mapped_size;
    return error;
}

static int take_chunk(void *context, const uint8_t *bytes, size_t size, uint64_t offset, size_t *used)
{
    struct jitdump_record record;
    long result;
    while ((result = jitdump_read_record(bytes + *used, size - *used, &record)) > 0) {
        *used += result;
        if ((result = take_record(context, &record, offset + *used)))
            break;
    }
    return (int)result;
}

static void write_again(struct output_state *output, const struct candidate *load, struct range range,
                        const char *name)
{
    struct dump *dump = &output->dump;
    size_t size = range_size(range);
    uint8_t *bytes = dump->file && !dump->capped ? mem_alloc(size) : NULL;
    if (bytes &&
        file_read(dump->file, load->bytes + (range.start - load->range.start), bytes, size) == (long)size) {
        uint64_t index;
        if (load->has_frame_pointer)
            frames_put_pointer(output, load->stamp);
        int error = dump_load(dump, load->stamp, (struct code){range.start, bytes, size}, name,
                              JITDUMP_ADDITION, &index);
        dump_commit(dump, error, load->stamp, range);
    }
    mem_free(bytes);
    /* samply drops whatever a record overlaps, however old its stamp. */
    for (const struct range_entry *entry; (entry = rangemap_overlap(&output->table.pieces, range));) {
        range.start = entry->range.end;
        records_renew(output, entry->range);
    }
}

static const char *name_by_shape(struct revision *revision, const struct candidate *load, struct bytes *name)
{
    const struct range_entry *holder = rangemap_at(&revision->holders, load->fingerprint);
    bool shared = load->match.kind == HINT_FINGERPRINT && holder && !holder->number;
    name->count = 0;
    if (!load->match.name ||
        bytes_printf(name, "%s%s", load->match.name, shared || load->match.uncertain ? HINT_UNCERTAIN : ""))
        return NULL;
    return (const char *)name->items;
}

static void rename_last(struct revision *revision, struct range occupied, const struct candidate *load,
                        const char *shape_name)
{
    struct output_state *output = revision->output;
    if (shape_name)
        map_add(&output->map, occupied, shape_name);
    struct range rest = occupied, range;
    for (const char *name; (name = namemap_within(&output->hints.orphans, rest, &range));
         rest.start = range.end) {
        write_again(output, load, range_clip(range, occupied), name);
        map_add(&output->map, range_clip(range, occupied), name);
    }
}

static void rename_all(struct revision *revision)
{
    struct bytes buffer = {0};
    rangemap_each (entry, &revision->shown, ALL_ADDRESSES) {
        const struct candidate *load = entry->pointer;
        const char *name = name_by_shape(revision, load, &buffer);
        if (name)
            write_again(revision->output, load, shifted(entry->range, -offset_for(load->stamp)), name);
    }
    rangemap_each (entry, &revision->last, ALL_ADDRESSES) {
        const struct candidate *load = entry->pointer;
        rename_last(revision, entry->range, load, name_by_shape(revision, load, &buffer));
    }
    vec_free(&buffer);
}

void revise_dump(struct output_state *output)
{
    struct revision revision = {.output = output};
    /* Live code is then in the dump under its new names, which rules its older records out. */
    records_write(output, 0, NEVER);
    dump_flush(&output->dump);
    struct range records = {output->dump.first, output->dump.size};
    if (output->dump.file && !chunks_each(output->dump.file, records, &revision, take_chunk) &&
        !place_held(&revision))
        rename_all(&revision);
    for (struct candidate *next; revision.candidates; revision.candidates = next) {
        next = revision.candidates->next;
        mem_free(revision.candidates);
    }
    rangemap_free(&revision.shown);
    rangemap_free(&revision.last);
    rangemap_free(&revision.stamps);
    rangemap_free(&revision.holders);
    namemap_free(&output->hints.orphans);
}
