/* The life of the output stage: start, flush, fork and exit. */
#include "capture/output/output.h"

#include "capture/output/emit.h"

#include "capture/output/inference.h"
#include "capture/output/owner.h"

struct output_state {
    struct file_owner owner;
    struct records records;
    struct code_reports reports;
    struct repairs repairs;
    struct unwind_tables unwind;
    struct waiting_hints addresses;
    struct followed_hints hints;
    struct code_naming naming;
    struct inference inference;
    struct emitter emitter;
    bool started;
};

struct output_state *output_open(const struct output_setup *setup)
{
    struct output_state *output = mem_alloc(sizeof *output);
    if (!output)
        return NULL;
    struct records *records = &output->records;
    *output = (struct output_state){
        .owner = {.target = setup->target, .settings = setup->settings},
        .records = {setup->target, setup->settings, setup->decoder, setup->tracker, setup->around, emit_load,
                    &output->emitter, .dump.owner = &output->owner, .map.owner = &output->owner},
        .reports = {.records = records},
        .repairs = {.records = records},
        .unwind = {records, .hidden = &output->repairs.hidden},
        .addresses = {records, &output->reports, .fetch = setup->fetch},
        .hints = {records, .addresses = &output->addresses},
        .naming = {records, &output->hints, .unwind = &output->unwind},
        .inference = {&output->naming, .reports = &output->reports},
        .emitter = {records, &output->naming, &output->unwind, &output->repairs},
    };
    /* Then no name holds a string, which would tell what the zeros hide. */
    if (setup->settings->code == CODE_ZEROS)
        records->around.read = NULL;
    return output;
}

void output_close(struct output_state *output)
{
    if (!output)
        return;
    dump_free(&output->records.dump);
    map_abandon(&output->records.map);
    codetable_free(&output->records.table);
    vec_free(&output->records.scratch);
    repair_reset(&output->repairs);
    rangemap_free(&output->repairs.hidden);
    unwind_tables_free(&output->unwind);
    waiting_hints_free(&output->addresses);
    followed_hints_free(&output->hints);
    naming_free(&output->naming);
    inference_free(&output->inference);
    mem_free(output);
}

void output_found(struct output_state *output, const struct found *found, const char *origin)
{
    for (size_t i = 0; i < found->body.count; i++)
        waiting_hints_check(&output->addresses, code_range(found->body.parts[i]));
    reports_take_found(&output->reports, found, origin);
    inference_note_code(&output->inference);
}

void output_report(struct output_state *output, const struct reported_symbol *symbol)
{
    reports_take_symbol(&output->reports, symbol);
    waiting_hints_check(&output->addresses, symbol->range);
}

void output_hidden(struct output_state *output, struct range range, uint64_t stamp, uint64_t cpu)
{
    repair_note_flip(&output->repairs, range, stamp, cpu);
}

void output_inherit(struct output_state *child, const struct output_state *parent, uint64_t stamp)
{
    records_inherit(&child->records, &parent->records, stamp);
}

/* Has all live code written again, into new files. */
static void renew_all(struct output_state *output)
{
    vec_each (load, &output->records.table.waiting)
        (*load)->moved_index = 0;
    const struct range_entry *entry;
    for (struct range range = {0, 0}; (entry = rangemap_from(&output->records.table.pieces, range.end));)
        records_renew(&output->records, range = entry->range);
}

bool output_start(struct output_state *output, uint64_t floor)
{
    if (!output->started) {
        output->started = true;
        owner_learn(&output->owner);
        if (output->records.settings->output != OUTPUT_MAP)
            dump_start(&output->records.dump, floor);
        if (output->records.settings->output != OUTPUT_JITDUMP)
            map_start(&output->records.map);
        followed_hints_start(&output->hints);
        /* perf gives a fork child nothing of its parent's dump. A recording does. */
        if (output->records.target->is_self)
            renew_all(output);
    }
    return output->records.dump.file ||
           (output->records.settings->output != OUTPUT_JITDUMP && output->records.map.state != MAP_FAILED);
}

void output_forget(struct output_state *output, struct range range)
{
    if (rangemap_overlap(&output->records.table.pieces, range)) {
        output->reports.forgotten = target_now(output->records.target);
        followed_hints_poll(&output->hints, output->reports.forgotten, false);
        inference_step(&output->inference, output->reports.forgotten, true);
        repair_settle(&output->repairs, range, output->reports.forgotten, true);
    }
    codetable_erase(&output->records.table, range);
}

static void fill_hosts_map(struct output_state *output)
{
    struct map *map = &output->records.map;
    if (output->records.settings->output == OUTPUT_JITDUMP ||
        (!map_is_hosts(map) && map->state != MAP_FILLED))
        return;
    rangemap_each (entry, &output->records.table.pieces, ALL_ADDRESSES) {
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
    repair_settle(&output->repairs, ALL_ADDRESSES, now, final);
    uint64_t due = records_write(&output->records, now, before);
    /* After the writing, which may show that a hinted fingerprint is shared. */
    uint64_t serial = output->records.table.serial, renaming = naming_catch_up(&output->naming, now, final);
    if (serial != output->records.table.serial)
        due = records_write(&output->records, now, before);
    if (final)
        dump_finish(&output->records.dump, flush == FLUSH_EXIT);
    else
        dump_flush(&output->records.dump);
    return MIN(due, renaming);
}

uint64_t output_flush(struct output_state *output, enum flush flush, uint64_t now, uint64_t cpu)
{
    if (!output->started)
        return NEVER;
    output->repairs.cpu = cpu;
    output->addresses.may_fetch = true;
    uint64_t hints_due = followed_hints_poll(&output->hints, now, flush >= FLUSH_ALL);
    output->addresses.may_fetch = false;
    hints_due = MIN(hints_due, inference_step(&output->inference, now, flush >= FLUSH_ALL));
    uint64_t due = write_records(output, flush, now);
    if (flush != FLUSH_BETWEEN)
        output->reports.flushed = now;
    if (output->records.dump.taken) {
        dump_start(&output->records.dump, output->records.dump.floor);
        renew_all(output);
        due = write_records(output, flush, now);
    }
    if (flush < FLUSH_ALL) {
        uint64_t map_due = map_flush(&output->records.map, now);
        return MIN(MIN(due, hints_due), map_due);
    }
    map_finish(&output->records.map);
    if (flush == FLUSH_EXIT)
        fill_hosts_map(output);
    return NEVER;
}

void output_forked(struct output_state *output)
{
    output->started = false;
    output->records.table.has_dead = false;
    dump_abandon(&output->records.dump);
    map_abandon(&output->records.map);
    repair_reset(&output->repairs);
}

void output_yield(struct output_state *output, const char *path)
{
    size_t size = strlen(path), suffix = strlen(".dump");
    if (size > suffix && !strcmp(path + size - suffix, ".dump"))
        dump_yield(&output->records.dump, path);
    else
        map_yield(&output->records.map, path);
}

const char *output_host_map(struct output_state *output, uint64_t *start)
{
    bool is_hosts = map_is_hosts(&output->records.map);
    *start = output->records.map.size;
    return is_hosts ? output->records.map.path : NULL;
}

bool output_owns_dump(const struct output_state *output, const char *path)
{
    return dump_is_at(&output->records.dump, path);
}

void output_note(struct output_state *output, uint64_t stamp, const char *named_note, size_t size)
{
    size_t name_size = strlen(named_note) + 1;
    struct jitdump_note note = {named_note, (const uint8_t *)named_note + name_size, size - name_size};
    if (output->records.dump.file)
        dump_commit(&output->records.dump, jitdump_put_note(&output->records.dump.batch, stamp, &note), stamp,
                    (struct range){0, 0});
}
