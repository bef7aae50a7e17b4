/* Turns jitdump records and perf map lines into routines and placements. */
#include "cli/symbols/generated.h"

#include "cli/terminal.h"
#include "jitdump.h"
#include "perfmap.h"
#include "tracker.h"

struct ids VEC(uint32_t);

/* The later value of a key holds. */
struct lookup {
    struct intern keys;
    struct ids values;
};

struct loader {
    struct generated *generated;
    const struct recording *recording;
    struct ids entries; /* of each routine, until the routines no longer move */
    /* The rest is about the file in hand. */
    uint32_t pid, last_entry;
    struct jitdump_header header;
    struct jitdump_debug lines; /* of the next load */
    struct lookup by_index, by_name;
};

static void lookup_set(struct lookup *lookup, const void *key, size_t size, uint32_t value)
{
    uint32_t id = intern_add(&lookup->keys, key, size);
    if (id == lookup->values.count)
        must(vec_push(&lookup->values, value));
    else
        lookup->values.items[id] = value;
}

static uint32_t lookup_get(const struct lookup *lookup, const void *key, size_t size)
{
    uint32_t id = intern_find(&lookup->keys, key, size);
    return id < lookup->values.count ? lookup->values.items[id] : NO_ID;
}

static void lookup_free(struct lookup *lookup)
{
    intern_free(&lookup->keys);
    vec_free(&lookup->values);
}

static void place(struct loader *loader, uint64_t stamp, uint32_t routine, uint64_t address)
{
    struct placements *placements = &loader->generated->placements;
    must(vec_push(placements, (struct placement){stamp, placements->count, routine, address, loader->pid}));
}

/* `entry` is NO_ID for a routine that is its own. */
static uint32_t add_routine(struct loader *loader, uint64_t stamp, struct code code, const char *name,
                            uint32_t entry)
{
    struct routines *routines = &loader->generated->routines;
    uint32_t id = routines->count;
    must(vec_push(routines, (struct routine){code, name, .parts = 1, .pid = loader->pid, .function = NO_ID}));
    must(vec_push(&loader->entries, entry == NO_ID ? id : entry));
    place(loader, stamp, id, code.address);
    return id;
}

static void take_load(struct loader *loader, uint64_t stamp, struct jitdump_load load)
{
    struct routines *routines = &loader->generated->routines;
    enum jitdump_role role = jitdump_role(&loader->header, load.index);
    uint32_t entry = NO_ID, last = loader->last_entry;
    if (role == JITDUMP_PART && last != NO_ID && last + routines->items[last].parts == routines->count)
        routines->items[entry = last].parts++;
    else if (role != JITDUMP_ENTRY)
        entry = lookup_get(&loader->by_name, load.name, strlen(load.name));
    if (all_zeros(load.code.bytes, load.code.size))
        load.code.bytes = NULL;
    uint32_t id = add_routine(loader, stamp, load.code, load.name, entry);
    if (loader->lines.address == load.code.address)
        routines->items[id].lines = loader->lines;
    loader->lines = (struct jitdump_debug){0};
    lookup_set(&loader->by_index, &load.index, sizeof load.index, id);
    if (entry == NO_ID) {
        loader->last_entry = id;
        lookup_set(&loader->by_name, load.name, strlen(load.name), id);
    }
}

static void take_move(struct loader *loader, uint64_t stamp, const struct jitdump_move *move)
{
    uint32_t routine = lookup_get(&loader->by_index, &move->index, sizeof move->index);
    if (routine != NO_ID)
        place(loader, stamp, routine, move->to);
}

/* Code with no time of its own is that of the last program that ran under its pid. */
static uint64_t last_start(const struct loader *loader)
{
    uint64_t time = 0;
    vec_each (entry, &loader->recording->timeline)
        if (entry->event->pid == loader->pid &&
            (entry->event->kind == EVENT_EXEC || entry->event->kind == EVENT_FORK))
            time = entry->time;
    return time;
}

static void load_dump(struct loader *loader, const struct jit_file *file)
{
    const uint8_t *bytes = file->contents.bytes;
    size_t size = file->contents.size;
    long step = jitdump_read_header(bytes, size, &loader->header);
    if (step <= 0) {
        say("%s is truncated or is no jitdump; its code has no names", file->path);
        return;
    }
    uint64_t start = loader->header.tsc ? last_start(loader) : 0;
    size_t at = step;
    struct jitdump_record record;
    for (; (step = jitdump_read_record(bytes + at, size - at, &record)) > 0; at += step) {
        uint64_t stamp = loader->header.tsc ? start : record.stamp;
        if (record.kind == JITDUMP_LOAD)
            take_load(loader, stamp, record.load);
        else if (record.kind == JITDUMP_MOVE)
            take_move(loader, stamp, &record.move);
        else if (record.kind == JITDUMP_DEBUG)
            loader->lines = record.debug;
        else if (record.kind == JITDUMP_NOTE)
            intern_text(&loader->generated->note_words, record.note.runtime);
    }
    if (!all_zeros(bytes + at, size - at))
        say("%s is truncated or damaged at byte %zu of %zu; later code has no names", file->path, at, size);
}

static void load_map(struct loader *loader, const struct jit_file *file)
{
    uint64_t start = last_start(loader);
    struct text rest = {(const char *)file->contents.bytes, file->contents.size}, text;
    while (rest.size && text_next_line(&rest, &text)) {
        struct perfmap_line line;
        if (perfmap_parse(text, &line))
            continue;
        char *name = must_have(mem_copy(line.name.at, line.name.size));
        must(vec_push(&loader->generated->made_names, name));
        add_routine(loader, start, (struct code){line.range.start, NULL, range_size(line.range)}, name,
                    NO_ID);
    }
}

static int compare_placements(const void *left, const void *right)
{
    const struct placement *a = left, *b = right;
    return a->stamp != b->stamp ? (a->stamp < b->stamp ? -1 : 1)
                                : (a->order > b->order) - (a->order < b->order);
}

void generated_load(struct generated *generated, const struct recording *recording)
{
    *generated = (struct generated){0};
    struct loader loader = {.generated = generated, .recording = recording};
    vec_each (file, &recording->jit_files) {
        loader.last_entry = NO_ID;
        if (path_to_pid(file->path, "jit-", ".dump", &loader.pid))
            load_dump(&loader, file);
        else if (path_to_pid(file->path, "perf-", ".map", &loader.pid))
            load_map(&loader, file);
        lookup_free(&loader.by_index);
        lookup_free(&loader.by_name);
    }
    for (size_t i = 0; i < loader.entries.count; i++)
        generated->routines.items[i].entry = &generated->routines.items[loader.entries.items[i]];
    vec_free(&loader.entries);
    if (generated->placements.count)
        qsort(generated->placements.items, generated->placements.count, sizeof(struct placement),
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
static bool are_twins(const struct routine *a, const struct routine *b)
{
    uint64_t fingerprint;
    return a->code.address != b->code.address &&
           (name_to_fingerprint(text_of(a->name), &fingerprint) || strcmp(a->name, b->name) != 0);
}

void generated_find_twins(struct generated *generated, struct decoder *decoder)
{
    struct routine *routines = generated->routines.items;
    struct lookup firsts = {0};
    uint32_t *first_of = zeroed(generated->routines.count, sizeof *first_of);
    for (uint32_t i = 0; i < generated->routines.count; i++) {
        uint64_t key[2] = {routines[i].pid};
        first_of[i] = i;
        if (routines[i].entry != &routines[i] || !generated_fingerprint(&routines[i], decoder, &key[1]))
            continue;
        uint32_t first = lookup_get(&firsts, key, sizeof key);
        if (first == NO_ID)
            lookup_set(&firsts, key, sizeof key, i);
        else
            routines[first_of[i] = first].shares_shape |= are_twins(&routines[first], &routines[i]);
    }
    for (uint32_t i = 0; i < generated->routines.count; i++)
        routines[i].shares_shape = routines[first_of[i]].shares_shape;
    free(first_of);
    lookup_free(&firsts);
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
    struct tracker *tracker = must_have(tracker_open(decoder, (struct tracker_sink){&rescan, take_found}));
    must(tracker_feed(tracker, code, 1));
    tracker_settle(tracker, 2, true);
    tracker_close(tracker);
    *fingerprint = rescan.fingerprint;
    return rescan.found;
}
