/* A hint goes before a runtime's report, and that before the scanner's guess, where they are about the same
 * bytes. */
#include "capture/output/reports.h"

#include "hash.h"

enum { CHECKED_BYTES = 256 }; /* the tracker sees a larger change for what it is */

static struct body body_of(const struct code *code)
{
    return (struct body){code, 1};
}

void reports_take_found(struct code_reports *reports, const struct found *found, const char *origin)
{
    const struct rangemap *pieces = &reports->records->table.pieces;
    const struct range_entry *owner = found->part_of ? rangemap_at(pieces, found->part_of) : NULL;
    struct function *function = owner ? function_hold(((struct piece *)owner->pointer)->function)
                                      : function_new(NAMED_BY_SCANNER, NULL);
    if (function && !owner && found->tag)
        function->tag = (uint32_t)(found->tag ^ found->tag >> 32) ?: 1;
    /* The tracker reports only what overwrote reported code, so this is younger, however far it is backdated.
     */
    uint64_t stamp = found->stamp;
    for (size_t i = 0; i < found->body.count; i++) {
        struct range range = code_range(found->body.parts[i]);
        rangemap_each (entry, pieces, range) {
            const struct piece *piece = entry->pointer;
            if (piece->function->is_reported && piece->role != JITDUMP_ADDITION)
                stamp = MAX(stamp, piece->stamp + 1);
        }
    }
    struct load *load = records_load(reports->records, function, found->body,
                                     owner ? JITDUMP_ADDITION : JITDUMP_ENTRY, stamp);
    if (load)
        load->origin = origin;
    function_release(function);
    records_add(reports->records, load);
}

/* The function that was reported with just this range, if its bytes, which came at `arrived`, are still
 * there. */
static struct piece *reported_before(const struct code_reports *reports, struct range range, uint64_t arrived)
{
    struct piece *piece = codetable_exact(&reports->records->table, range);
    return piece && piece->function->is_reported && piece->role == JITDUMP_ENTRY && piece->stamp >= arrived
               ? piece
               : NULL;
}

static bool has_name_of(const struct function *function, const struct function *other)
{
    return function->namer == other->namer && !strcmp(function->name, other->name);
}

static bool has_changed(struct code_reports *reports, struct range range, const struct function *function)
{
    struct bytes *bytes = &reports->records->scratch;
    bytes->count = 0;
    size_t size = MIN(range_size(range), CHECKED_BYTES);
    if (vec_reserve(bytes, size))
        return false;
    tracker_read(reports->records->tracker, (struct range){range.start, range.start + size}, bytes->items);
    return (uint32_t)hash_bytes(bytes->items, size) != function->checksum;
}

/* Since when `function` has had `range`, for a statement that does not say. */
static uint64_t date(struct code_reports *reports, const struct function *function, struct range range,
                     uint64_t arrived)
{
    uint64_t stamp = arrived ?: reports->forgotten;
    /* The record of code that has left this place must not stay on top. */
    if (rangemap_overlap(&reports->records->dump.coverage, range) &&
        !rangemap_overlap(&reports->records->table.pieces, range))
        stamp = MAX(stamp, reports->records->table.erased_stamp);
    rangemap_each (entry, &reports->records->table.pieces, range) {
        const struct piece *piece = entry->pointer;
        if (!arrived)
            stamp = MAX(stamp, piece->stamp);
        /* A new name over changed bytes: what the tracker took for a patch was new code. */
        if (piece->stamp >= arrived && piece->role == JITDUMP_ENTRY && function->name &&
            piece->function->namer == function->namer && !has_name_of(piece->function, function) &&
            has_changed(reports, entry->range, piece->function))
            stamp = MAX(stamp, MAX(reports->flushed, piece->stamp + 1));
    }
    return stamp;
}

static void add_reported(struct code_reports *reports, struct load *load)
{
    if (load)
        load->function->checksum = hash_bytes(load->parts[0].bytes, MIN(load->parts[0].size, CHECKED_BYTES));
    records_add(reports->records, load);
}

static void set_rules(struct function *function, const uint8_t *rules, size_t size)
{
    struct function_extras *extras = size ? function_extras(function) : NULL;
    if (extras && !extras->rules.count)
        vec_append(&extras->rules, rules, size);
}

static void inherit_rules(struct function *function, const struct piece *from)
{
    if (from->function->extras)
        set_rules(function, from->function->extras->rules.items, from->function->extras->rules.count);
}

void reports_take_hint(struct code_reports *reports, struct range range, const char *name, enum namer namer)
{
    struct function *function = function_new(namer, name);
    uint64_t arrived = tracker_note_symbol(reports->records->tracker, range);
    const struct piece *before = reported_before(reports, range, arrived);
    if (function && !(before && has_name_of(before->function, function))) {
        struct code code = {range.start, NULL, range_size(range)};
        uint64_t stamp = date(reports, function, range, arrived);
        if (before && before->stamp >= stamp) {
            stamp = before->stamp;
            inherit_rules(function, before);
        }
        add_reported(reports, records_load(reports->records, function, body_of(&code), JITDUMP_ENTRY, stamp));
    }
    function_release(function);
}

/* perf wants the lines in order, inside the code, and closed by an entry at its end. */
static void copy_lines(struct load *load, const struct reported_symbol *symbol)
{
    size_t size = (symbol->line_count + 1) * sizeof *load->lines, count = 0;
    if (!symbol->line_count || !symbol->files_size ||
        !(load->lines = mem_alloc(size + symbol->files_size + 1)))
        return;
    char *files = memcpy((char *)load->lines + size, symbol->files, symbol->files_size);
    files[symbol->files_size] = '\0';
    for (char *at = files; at < files + symbol->files_size; at++)
        *at = *at && (uint8_t)*at < ' ' ? '?' : *at;
    for (const struct reported_line *line = symbol->lines; line < symbol->lines + symbol->line_count;
         line++) {
        bool in_order = !count || line->offset >= load->lines[count - 1].address;
        if (in_order && line->offset < range_size(symbol->range) && line->file < symbol->files_size)
            load->lines[count++] = (struct jitdump_line){line->offset, line->line, files + line->file};
    }
    if (!count)
        return;
    load->lines[count] = load->lines[count - 1];
    load->lines[count].address = range_size(symbol->range);
    load->line_count = count + 1;
    load->footprint += size + symbol->files_size;
}

static struct load *load_of(struct code_reports *reports, const struct reported_symbol *symbol,
                            struct function *function, uint64_t stamp)
{
    struct code code = {symbol->range.start, symbol->code, range_size(symbol->range)};
    struct load *load = records_load(reports->records, function, body_of(&code), JITDUMP_ENTRY, stamp);
    if (load)
        copy_lines(load, symbol);
    return load;
}

/* Lowers `stamp` to that of any guess of the scanner's at the same bytes that still waits, which is then
 * never written. Returns false if a better name than that of `function` has these bytes. */
static bool prevails(const struct code_reports *reports, const struct function *function, struct range range,
                     uint64_t arrived, uint64_t *stamp)
{
    uint64_t lowest = *stamp;
    rangemap_each (entry, &reports->records->table.pieces, range) {
        const struct piece *piece = entry->pointer;
        bool own_range = piece->function->is_reported && piece->role != JITDUMP_ADDITION;
        if (own_range && piece->stamp >= *stamp && piece->function->namer > function->namer)
            return false;
        if (!own_range && piece->load && arrived && piece->stamp >= arrived)
            lowest = MIN(lowest, piece->stamp);
    }
    /* Younger code than the guess may have left another part of the range, and its record must not win. */
    *stamp = MAX(lowest, MIN(*stamp, reports->records->table.erased_stamp + 1));
    return true;
}

static void take_move(struct code_reports *reports, const struct reported_symbol *symbol,
                      struct range_entry from)
{
    struct piece old = *(struct piece *)from.pointer;
    uint64_t arrived = tracker_note_symbol(reports->records->tracker, symbol->range), stamp = symbol->stamp ?: arrived ?: target_now(reports->records->target);
    function_hold(old.function);
    codetable_erase(&reports->records->table, from.range);
    struct load *load = NULL;
    if (prevails(reports, old.function, symbol->range, arrived, &stamp))
        load = load_of(reports, symbol, old.function, stamp);
    bool as_written = !old.load && !old.has_tables;
    if (load && as_written && range_size(from.range) == range_size(symbol->range)) {
        load->moved_index = old.index;
        load->moved_version = old.version;
        load->moved_from = from.range.start;
    }
    function_release(old.function);
    records_add(reports->records, load);
}

/* Whether the report only repeats `before`, apart from rules, which that then takes. */
static bool repeats(struct code_reports *reports, const struct reported_symbol *symbol,
                    const struct function *function, const struct piece *before)
{
    if (function->name && (!has_name_of(before->function, function) || (before->load && symbol->line_count)))
        return false;
    const struct function_extras *extras = before->function->extras;
    if (symbol->rules_size && !(extras && extras->rules.count)) {
        set_rules(before->function, symbol->rules, symbol->rules_size);
        records_renew(reports->records, symbol->range);
    }
    return true;
}

static void take_new(struct code_reports *reports, const struct reported_symbol *symbol,
                     struct function *function)
{
    uint64_t arrived = tracker_note_symbol(reports->records->tracker, symbol->range);
    uint64_t stamp = symbol->stamp ?: date(reports, function, symbol->range, arrived);
    const struct piece *before = reported_before(reports, symbol->range, arrived);
    if (before && repeats(reports, symbol, function, before))
        return;
    /* A name for a range that was reported without one is about the same code, whatever their stamps. */
    if (before && before->function->namer == NAMED_BY_SCANNER)
        stamp = MIN(stamp, before->stamp);
    if (!prevails(reports, function, symbol->range, arrived, &stamp))
        return;
    set_rules(function, symbol->rules, symbol->rules_size);
    if (symbol->frame == REPORTED_FRAME_POINTER)
        function->frame = FRAME_POINTER;
    function->has_foreign_stack = symbol->frame == REPORTED_FOREIGN_STACK;
    if (before && before->stamp >= stamp)
        inherit_rules(function, before);
    add_reported(reports, load_of(reports, symbol, function, stamp));
}

void reports_take_symbol(struct code_reports *reports, const struct reported_symbol *symbol)
{
    if (symbol->range.start >= symbol->range.end)
        return;
    const struct range_entry *from =
        symbol->moved_from ? rangemap_at(&reports->records->table.pieces, symbol->moved_from) : NULL;
    if (from && from->range.start == symbol->moved_from) {
        take_move(reports, symbol, *from);
    } else if (symbol->name || !symbol->moved_from) {
        struct function *function = function_new(NAMED_BY_RUNTIME, symbol->name);
        if (function)
            take_new(reports, symbol, function);
        function_release(function);
    }
}
