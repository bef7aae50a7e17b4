/* The life of the output stage: start, flush, fork and exit. */
#include "capture/output/state.h"

#include "capture/output/owner.h"

struct output_state *output_open(const struct output_setup *setup)
{
    struct output_state *output = mem_zalloc(sizeof *output);
    if (!output)
        return NULL;
    output->owner.target = output->target = setup->target;
    output->owner.settings = output->settings = setup->settings;
    output->dump.owner = output->map.owner = &output->owner;
    output->decoder = setup->decoder;
    output->tracker = setup->tracker;
    output->around = setup->around;
    output->fetch = setup->fetch;
    /* Then no name holds a string, which would tell what the zeros hide. */
    if (output->settings->code == CODE_ZEROS)
        output->around.read = NULL;
    return output;
}

void output_close(struct output_state *output)
{
    if (!output)
        return;
    dump_free(&output->dump);
    map_abandon(&output->map);
    repair_reset(&output->repairs);
    rangemap_free(&output->repairs.hidden);
    hint_files_free(&output->hints);
    codetable_free(&output->table);
    shape_holders_free(&output->naming.holders);
    rangemap_free(&output->naming.twins);
    vec_free(&output->frames.table_areas);
    rangemap_free(&output->frames.no_table_area);
    vec_free(&output->frames.rules);
    vec_free(&output->frames.tables);
    vec_free(&output->scratch);
    mem_free(output);
}

static struct load *inherited_load(struct output_state *child, struct range range, const struct piece *piece)
{
    const struct function *old = piece->function;
    struct function *function = function_new(old->namer, old->name);
    if (function) {
        function->hinted = old->hinted ? mem_copy(old->hinted, strlen(old->hinted)) : NULL;
        function->fingerprint = old->fingerprint;
        function->checksum = old->checksum;
        function->tag = old->tag;
        function->stated = old->stated;
    }
    struct code code = {range.start, NULL, range_size(range)};
    enum jitdump_role role = piece->role == JITDUMP_ENTRY ? JITDUMP_ENTRY : JITDUMP_ADDITION;
    struct load *load = records_load(child, function, (struct body){&code, 1}, role, piece->stamp);
    function_release(function);
    return load;
}

/* Code that the parent has from after the fork may be older than its stamp, and so be in the child too. */
static void inherit_late(struct output_state *child, struct range range, const struct piece *piece,
                         uint64_t stamp)
{
    struct load *load = inherited_load(child, range, piece);
    uint8_t *own = load ? mem_alloc(range_size(range)) : NULL;
    if (own && target_read_all(child->target, range.start, own, range_size(range)) &&
        !memcmp(own, load->parts[0].bytes, range_size(range))) {
        load->stamp = stamp;
        tracker_state(child->tracker, range);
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

void output_inherit(struct output_state *child, const struct output_state *parent, uint64_t stamp)
{
    rangemap_each (entry, &parent->table.pieces, ALL_ADDRESSES) {
        const struct piece *piece = entry->pointer;
        struct load *load = piece->stamp < stamp ? inherited_load(child, entry->range, piece) : NULL;
        if (load) {
            tracker_state(child->tracker, entry->range);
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

/* Has all live code written again, into new files. */
static void renew_all(struct output_state *output)
{
    vec_each (load, &output->table.waiting)
        (*load)->moved_index = 0;
    const struct range_entry *entry;
    for (struct range range = {0, 0}; (entry = rangemap_from(&output->table.pieces, range.end));)
        records_renew(output, range = entry->range);
}

bool output_start(struct output_state *output, uint64_t floor)
{
    if (!output->started) {
        output->started = true;
        owner_learn(&output->owner);
        if (output->settings->output != OUTPUT_MAP)
            dump_start(&output->dump, floor);
        if (output->settings->output != OUTPUT_JITDUMP)
            map_start(&output->map);
        hint_files_start(output);
        /* perf gives a fork child nothing of its parent's dump. A recording does. */
        if (output->target->is_self)
            renew_all(output);
    }
    return output->dump.file ||
           (output->settings->output != OUTPUT_JITDUMP && output->map.state != MAP_FAILED);
}

void output_forget(struct output_state *output, struct range range)
{
    if (rangemap_overlap(&output->table.pieces, range)) {
        output->forgotten = target_now(output->target);
        hint_files_poll(output, output->forgotten, false);
        repair_settle(output, range, output->forgotten, true);
    }
    codetable_erase(&output->table, range);
}

static void fill_hosts_map(struct output_state *output)
{
    struct map *map = &output->map;
    if (output->settings->output == OUTPUT_JITDUMP || (!map_is_hosts(map) && map->state != MAP_FILLED))
        return;
    rangemap_each (entry, &output->table.pieces, ALL_ADDRESSES) {
        const struct function *function = ((struct piece *)entry->pointer)->function;
        if (function->name)
            namemap_assign(&map->waiting, entry->range, text_of(function->hinted ?: function->name));
    }
    map_fill_gaps(map);
}

/* Returns when more is due. */
static uint64_t write_records(struct output_state *output, enum flush flush, uint64_t now)
{
    bool final = flush >= FLUSH_ALL;
    uint64_t before = flush <= FLUSH_DUE ? 0 : NEVER;
    repair_settle(output, ALL_ADDRESSES, now, final);
    uint64_t due = records_write(output, now, before);
    /* After the writing, which may show that a hinted fingerprint is shared. */
    uint64_t serial = output->table.serial, renaming = naming_catch_up(output, now, final);
    if (serial != output->table.serial)
        due = records_write(output, now, before);
    if (final)
        dump_finish(&output->dump, flush == FLUSH_EXIT);
    else
        dump_flush(&output->dump);
    return MIN(due, renaming);
}

uint64_t output_flush(struct output_state *output, enum flush flush, uint64_t now, uint64_t cpu)
{
    if (!output->started)
        return NEVER;
    output->cpu = cpu;
    output->hints.may_fetch = true;
    uint64_t hints_due = hint_files_poll(output, now, flush >= FLUSH_ALL);
    output->hints.may_fetch = false;
    uint64_t due = write_records(output, flush, now);
    if (flush != FLUSH_ERRAND)
        output->flushed = now;
    if (output->dump.taken) {
        dump_start(&output->dump, output->dump.floor);
        renew_all(output);
        due = write_records(output, flush, now);
    }
    if (flush < FLUSH_ALL) {
        uint64_t map_due = map_flush(&output->map, now);
        return MIN(MIN(due, hints_due), map_due);
    }
    map_finish(&output->map);
    if (flush == FLUSH_EXIT) {
        fill_hosts_map(output);
        /* The recorder tells of them, once. */
        if (!output->settings->recorder[0])
            hint_files_report_missing(&output->hints);
    }
    return NEVER;
}

void output_forked(struct output_state *output)
{
    output->started = false;
    output->table.has_dead = false;
    dump_abandon(&output->dump);
    map_abandon(&output->map);
    repair_reset(&output->repairs);
}

void output_yield(struct output_state *output, const char *path)
{
    size_t size = strlen(path), suffix = strlen(".dump");
    if (size > suffix && !strcmp(path + size - suffix, ".dump"))
        dump_yield(&output->dump, path);
    else
        map_yield(&output->map, path);
}

const char *output_host_map(struct output_state *output, uint64_t *start)
{
    bool is_hosts = map_is_hosts(&output->map);
    *start = output->map.size;
    return is_hosts ? output->map.path : NULL;
}

bool output_owns_dump(const struct output_state *output, const char *path)
{
    return dump_is_at(&output->dump, path);
}

void output_note(struct output_state *output, uint64_t stamp, const char *named_note, size_t size)
{
    size_t name_size = strlen(named_note) + 1;
    struct jitdump_note note = {named_note, (const uint8_t *)named_note + name_size, size - name_size};
    if (output->dump.file)
        dump_commit(&output->dump, jitdump_put_note(&output->dump.batch, stamp, &note), stamp,
                    (struct range){0, 0});
}
