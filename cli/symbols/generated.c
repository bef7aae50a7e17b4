/* Turns jitdump records and perf map lines into routines and placements. */
#include "cli/symbols/generated.h"

#include "cli/terminal.h"
#include "hash.h"
#include "hint_policy.h"
#include "perfmap.h"
#include "timeline.h"
#include "tracker.h"

struct dump_loader {
    struct generated *generated;
    const struct recording *recording;
    struct routine_ids VEC(uint32_t) entries; /* of each routine, until the routines no longer move */
    uint32_t pid;                             /* of the file in hand */
};

static void place(struct dump_loader *loader, uint64_t stamp, uint32_t routine, uint64_t address)
{
    struct routine_placements *placements = &loader->generated->placements;
    must(vec_push(placements,
                  (struct routine_placement){stamp, placements->count, routine, address, loader->pid}));
}

static void add_routine(struct dump_loader *loader, struct routine routine, uint32_t entry)
{
    routine.pid = loader->pid;
    routine.function = NO_ID;
    must(vec_push(&loader->generated->routines, routine));
    must(vec_push(&loader->entries, entry));
}

static struct routine routine_of(const struct code_load *load, struct contents dump)
{
    struct routine routine = {.code = {load->range.start, dump.bytes + load->code, range_size(load->range)},
                              .name = (const char *)dump.bytes + load->name,
                              .parts = MAX(load->parts, 1)};
    if (all_zeros(routine.code.bytes, routine.code.size))
        routine.code.bytes = NULL;
    struct jitdump_record record;
    if (load->debug && jitdump_read_record(dump.bytes + load->debug, dump.size - load->debug, &record) > 0)
        routine.lines = record.debug;
    return routine;
}

/* An addition belongs to the last function of its name. */
static void add_loads(struct dump_loader *loader, const struct code_timeline *timeline, struct contents dump)
{
    struct hashmap by_name = {0};
    uint32_t first = loader->generated->routines.count;
    vec_each (load, &timeline->loads) {
        struct routine routine = routine_of(load, dump);
        uint32_t id = loader->generated->routines.count;
        struct hashmap_entry *named =
            must_have(hashmap_add(&by_name, hash_bytes(routine.name, strlen(routine.name))));
        uint32_t entry = load->entry != NO_LOAD ? first + load->entry
                         : named->number        ? named->number - 1
                                                : id;
        if (entry == id)
            named->number = id + 1;
        add_routine(loader, routine, entry);
    }
    hashmap_free(&by_name);
}

static int notice_note(void *context, const struct jitdump_record *record)
{
    if (record->kind == JITDUMP_NOTE)
        intern_text(context, record->note.runtime);
    return 0;
}

/* Code with no time of its own is that of the last program that ran under its pid. */
static uint64_t last_start(const struct dump_loader *loader)
{
    uint64_t time = 0;
    vec_each (entry, &loader->recording->timeline)
        if (entry->event->pid == loader->pid &&
            (entry->event->kind == EVENT_EXEC || entry->event->kind == EVENT_FORK))
            time = entry->time;
    return time;
}

static void load_dump(struct dump_loader *loader, const struct jit_file *file)
{
    struct contents dump = file->contents;
    struct code_timeline timeline = {.observe = notice_note, .context = &loader->generated->note_words};
    if (timeline_feed(&timeline, dump.bytes, dump.size) == -ENOMEM)
        must(-ENOMEM);
    uint32_t first = loader->generated->routines.count;
    uint64_t start = timeline.header.tsc ? last_start(loader) : 0;
    add_loads(loader, &timeline, dump);
    vec_each (next, &timeline.placements)
        place(loader, timeline.header.tsc ? start : next->stamp, first + next->load, next->range.start);

    struct jitdump_record close;
    size_t end = timeline.offset, left = dump.size - end;
    if (!end && left)
        say("%s is no jitdump; its code has no names", file->path);
    else if (left && !all_zeros(dump.bytes + end, left) &&
             jitdump_read_record(dump.bytes + end, left, &close) <= 0)
        say("%s is truncated or damaged at byte %zu of %zu; later code has no names", file->path, end,
            dump.size);
    timeline_free(&timeline);
}

static void load_map(struct dump_loader *loader, const struct jit_file *file)
{
    uint64_t start = last_start(loader);
    struct text rest = {(const char *)file->contents.bytes, file->contents.size}, text;
    while (rest.size && text_next_line(&rest, &text)) {
        struct perfmap_line line;
        if (perfmap_parse(text, &line))
            continue;
        char *name = must_have(mem_copy(line.name.at, line.name.size));
        must(vec_push(&loader->generated->made_names, name));
        uint32_t id = loader->generated->routines.count;
        add_routine(loader,
                    (struct routine){{line.range.start, NULL, range_size(line.range)}, name, .parts = 1}, id);
        place(loader, start, id, line.range.start);
    }
}

int compare_placements(const void *left, const void *right)
{
    const struct routine_placement *a = left, *b = right;
    return a->stamp != b->stamp ? (a->stamp < b->stamp ? -1 : 1)
                                : (a->order > b->order) - (a->order < b->order);
}

void generated_load(struct generated *generated, const struct recording *recording)
{
    *generated = (struct generated){0};
    struct dump_loader loader = {.generated = generated, .recording = recording};
    vec_each (file, &recording->jit_files) {
        if (path_to_pid(file->path, "jit-", ".dump", &loader.pid))
            load_dump(&loader, file);
        else if (path_to_pid(file->path, "perf-", ".map", &loader.pid))
            load_map(&loader, file);
    }
    for (size_t i = 0; i < loader.entries.count; i++)
        generated->routines.items[i].entry = &generated->routines.items[loader.entries.items[i]];
    vec_free(&loader.entries);
    if (generated->placements.count)
        qsort(generated->placements.items, generated->placements.count, sizeof(struct routine_placement),
              compare_placements);
}

void generated_free(struct generated *generated)
{
    vec_each (name, &generated->made_names)
        mem_free((char *)*name);
    vec_free(&generated->made_names);
    intern_free(&generated->note_words);
    vec_free(&generated->placements);
    routines_free(&generated->routines);
}

bool generated_fingerprint(const struct routine *routine, struct decoder *decoder, uint64_t *fingerprint)
{
    if (name_to_fingerprint(text_of(routine->name), fingerprint))
        return true;
    const struct routine *entry = routine->entry;
    struct code *parts = zeroed(entry->parts, sizeof *parts);
    bool known = decoder != NULL;
    for (size_t i = 0; i < entry->parts; i++) {
        parts[i] = entry[i].code;
        known = known && parts[i].bytes;
    }
    if (known)
        *fingerprint = function_fingerprint(decoder, (struct body){parts, entry->parts});
    free(parts);
    return known;
}

/* A runtime's name tells a function that was compiled again from another one; a scanner's does not. */
static struct shape_holder holder_of(const struct routine *routine)
{
    uint64_t fingerprint;
    struct text name = text_of(routine->name);
    return (struct shape_holder){
        routine->code.address, name_to_fingerprint(name, &fingerprint) ? 0 : hash_bytes(name.at, name.size)};
}

void generated_find_twins(struct generated *generated, struct decoder *decoder)
{
    struct routine *routines = generated->routines.items;
    struct shape_holders holders = {0};
    uint64_t *shapes = zeroed(generated->routines.count, sizeof *shapes); /* a process's fingerprint, or 0 */
    for (uint32_t i = 0; i < generated->routines.count; i++) {
        uint64_t key[2] = {routines[i].pid};
        if (routines[i].entry != &routines[i] || !generated_fingerprint(&routines[i], decoder, &key[1]))
            continue;
        shapes[i] = hash_bytes(key, sizeof key);
        must(shape_holders_add(&holders, shapes[i], holder_of(&routines[i]), false));
    }
    for (uint32_t i = 0; i < generated->routines.count; i++)
        routines[i].shares_shape = shape_is_shared(&holders, shapes[i]);
    free(shapes);
    shape_holders_free(&holders);
}

struct rescan {
    struct decoder *decoder;
    size_t least_size;
    bool found;
    uint64_t fingerprint;
};

static void take_found(void *context, const struct found *found)
{
    struct rescan *rescan = context;
    size_t size = 0;
    for (size_t i = 0; i < found->body.count; i++)
        size += found->body.parts[i].size;
    if (!found->part_of && size >= rescan->least_size) {
        rescan->found = true;
        rescan->fingerprint = function_fingerprint(rescan->decoder, found->body);
    }
}

bool generated_rescan(const struct routine *routine, struct decoder *decoder, uint64_t *fingerprint)
{
    struct code code = routine->code;
    if (!decoder || !code.bytes || routine->entry != routine || routine->parts != 1 ||
        code.address > INT64_MAX || name_to_fingerprint(text_of(routine->name), fingerprint))
        return false;
    struct rescan rescan = {decoder, code.size / 2 + 1, false, 0};
    struct tracker *tracker =
        must_have(tracker_open(decoder, (struct tracker_sink){&rescan, .found = take_found}));
    must(tracker_feed(tracker, code, 1));
    tracker_settle(tracker, 2, true);
    tracker_close(tracker);
    *fingerprint = rescan.fingerprint;
    return rescan.found;
}
