/* Loads on their way into the table, and out of it when they are due. */
#include "capture/output/records.h"

/* Bytes of loads that may wait. Runtimes that load megabytes at once would otherwise have them twice. */
enum { WAITING_LIMIT = 512 * 1024 };

struct load *records_load(struct records *records, struct function *function, struct body body,
                          enum jitdump_role role, uint64_t stamp)
{
    struct load *load = function ? load_new(function, body, role, stamp) : NULL;
    for (size_t i = 0; load && i < body.count; i++)
        if (!body.parts[i].bytes)
            tracker_read(records->tracker, code_range(body.parts[i]), (uint8_t *)load->parts[i].bytes);
    return load;
}

/* The parts of the function of `piece`, with no bytes, if it has several and all are still written. */
static struct code *whole_body(const struct codetable *table, const struct piece *piece, size_t *count)
{
    const struct function_extras *extras = piece->function->extras;
    if (!extras || !extras->parts.count || piece->role == JITDUMP_ADDITION)
        return NULL;
    struct code *parts = mem_alloc(extras->parts.count * sizeof *parts);
    for (size_t i = 0; parts && i < extras->parts.count; i++) {
        struct range range = extras->parts.items[i];
        const struct piece *part = codetable_exact(table, range);
        if (!part || part->function != piece->function || part->load) {
            mem_free(parts);
            return NULL;
        }
        parts[i] = (struct code){range.start, NULL, range_size(range)};
    }
    *count = parts ? extras->parts.count : *count;
    return parts;
}

/* A load for the written `piece` at `range`, or for its whole function if it is a part of that. */
static struct load *renewal(struct records *records, const struct piece *piece, struct range range)
{
    struct code alone = {range.start, NULL, range_size(range)};
    struct body body = {&alone, 1};
    struct code *parts = whole_body(&records->table, piece, &body.count);
    if (parts)
        body.parts = parts;
    enum jitdump_role role = parts || piece->role == JITDUMP_ENTRY ? JITDUMP_ENTRY : JITDUMP_ADDITION;
    struct load *load = records_load(records, piece->function, body, role, piece->stamp);
    mem_free(parts);
    return load;
}

void records_renew(struct records *records, struct range range)
{
    const struct piece *piece = codetable_exact(&records->table, range);
    if (piece && !piece->load)
        records_add(records, renewal(records, piece, range));
}

/* New code may lie where perf reads the unwind tables of the code before it, which must then do without. */
static void clear_tables(struct records *records, struct load *load, struct range range)
{
    const struct range_entry *before = rangemap_before(&records->table.pieces, range.start);
    const struct piece *piece = before ? before->pointer : NULL;
    if (!piece || before->range.end > range.start || before->range.end + piece->tail <= range.start)
        return;
    if (piece->stamp > load->stamp)
        load->again = MAX(load->again, piece->stamp);
    struct load *bare = renewal(records, piece, before->range);
    if (bare)
        codetable_add(&records->table, bare);
}

void records_add(struct records *records, struct load *load)
{
    if (!load)
        return;
    for (size_t i = 0; i < load->count; i++)
        clear_tables(records, load, code_range(load->parts[i]));
    codetable_add(&records->table, load);
    if (records->table.waiting_bytes > WAITING_LIMIT)
        records_write(records, 0, NEVER);
}

uint64_t records_write(struct records *records, uint64_t now, uint64_t stamp)
{
    struct loads loads = {0};
    uint64_t due = codetable_take(&records->table, now, OUTPUT_TIMEOUT, stamp, &loads);
    vec_each (load, &loads) {
        records->write(records->context, *load);
        load_free(*load);
    }
    vec_free(&loads);
    return due;
}

static struct load *inherited_load(struct records *child, struct range range, const struct piece *piece)
{
    const struct function *old = piece->function;
    struct function *function = function_new(old->namer, old->name);
    if (function) {
        function->hinted = old->hinted ? mem_copy(old->hinted, strlen(old->hinted)) : NULL;
        function->fingerprint = old->fingerprint;
        function->checksum = old->checksum;
        function->tag = old->tag;
        function->is_reported = old->is_reported;
    }
    struct code code = {range.start, NULL, range_size(range)};
    enum jitdump_role role = piece->role == JITDUMP_ENTRY ? JITDUMP_ENTRY : JITDUMP_ADDITION;
    struct load *load = records_load(child, function, (struct body){&code, 1}, role, piece->stamp);
    function_release(function);
    return load;
}

/* Code that the parent has from after the fork may be older than its stamp, and so be in the child too. */
static void inherit_late(struct records *child, struct range range, const struct piece *piece, uint64_t stamp)
{
    struct load *load = inherited_load(child, range, piece);
    uint8_t *own = load ? mem_alloc(range_size(range)) : NULL;
    if (own && target_read_all(child->target, range.start, own, range_size(range)) &&
        !memcmp(own, load->parts[0].bytes, range_size(range))) {
        load->stamp = stamp;
        tracker_note_symbol(child->tracker, range);
        codetable_add(&child->table, load);
    } else if (load) {
        if (own)
            tracker_feed(child->tracker,
                         (struct code){range.start, memset(own, 0, range_size(range)), range_size(range)},
                         stamp);
        load_free(load);
    }
    mem_free(own);
}

void records_inherit(struct records *child, const struct records *parent, uint64_t stamp)
{
    rangemap_each (entry, &parent->table.pieces, ALL_ADDRESSES) {
        const struct piece *piece = entry->pointer;
        struct load *load = piece->stamp < stamp ? inherited_load(child, entry->range, piece) : NULL;
        if (load) {
            tracker_note_symbol(child->tracker, entry->range);
            codetable_add(&child->table, load);
        }
    }
    struct loads written = {0};
    codetable_take(&child->table, 0, 0, NEVER, &written);
    vec_each (load, &written) {
        codetable_written(&child->table, *load, code_range((*load)->parts[0]), (struct piece){0});
        load_free(*load);
    }
    vec_free(&written);
    rangemap_each (entry, &parent->table.pieces, ALL_ADDRESSES)
        if (((const struct piece *)entry->pointer)->stamp >= stamp)
            inherit_late(child, entry->range, entry->pointer, stamp);
}
