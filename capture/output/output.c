/* The life of the output stage: start, flush, fork and exit. */
#include "capture/output/state.h"

#include "capture/output/owner.h"
#include "os/settings.h"
#include "os/sys.h"

struct output_state *output_open(struct decoder *decoder, struct tracker *tracker,
                                 const struct surroundings *around)
{
    struct output_state *output = mem_zalloc(sizeof *output);
    if (!output)
        return NULL;
    output->decoder = decoder;
    output->tracker = tracker;
    if (around)
        output->around = *around;
    /* Then no name holds a string, which would tell what the zeros hide. */
    if (settings.code == CODE_ZEROS)
        output->around.read = NULL;
    return output;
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
        owner_learn();
        if (settings.output != OUTPUT_MAP)
            dump_start(&output->dump, floor);
        if (settings.output != OUTPUT_JITDUMP)
            map_start(&output->map);
        hint_files_start(output);
        renew_all(output);
    }
    return output->dump.file || (settings.output != OUTPUT_JITDUMP && output->map.state != MAP_FAILED);
}

void output_forget(struct output_state *output, struct range range)
{
    if (rangemap_overlap(&output->table.pieces, range)) {
        output->forgotten = sys_now();
        hint_files_poll(output, output->forgotten, false);
        repair_settle(output, range, output->forgotten, true);
    }
    codetable_erase(&output->table, range);
}

static void fill_hosts_map(struct output_state *output)
{
    struct map *map = &output->map;
    if (settings.output == OUTPUT_JITDUMP || (!map_is_hosts(map) && map->state != MAP_FILLED))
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

int64_t output_host_map(struct output_state *output)
{
    return map_is_hosts(&output->map) ? (int64_t)output->map.size : -1;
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
