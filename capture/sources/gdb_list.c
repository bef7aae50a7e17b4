/* The host changes the list and frees entries while we read, so each is copied first, and counts
 * only if it is still linked and unchanged afterwards. */
#include "capture/sources/gdb_list.h"

#include "hash.h"
#include "os/log.h"

enum { MOST_ENTRIES = 1 << 20, LARGEST_ENTRY = 32 << 20 };

/* malloc gives a new entry the addresses of an old one. An object's names and addresses are at its ends. */
enum { DIGESTED_END = 1024 };

/* No code starts with this many zeros. Erlang's modules start with a header, which has fewer. */
enum { BLANK_SIZE = 256 };

/* Walks to the end of the list take at most this share of the time. */
enum { SWEEP_SHARE = 1000 };

struct gdb_entry {
    uint64_t next, previous, file, size;
};

struct sighting {
    uint64_t address, digest;
    uint64_t link; /* where the pointer was that led to it */
};

struct sightings VEC(struct sighting);

/* Returns the entry's digest, or 0 if there is no entry. */
static uint64_t read_entry(struct gdb_reader *reader, uint64_t address, struct gdb_entry *entry)
{
    if (!address || !target_read_all(reader->target, address, entry, sizeof *entry))
        return 0;
    uint8_t ends[2 * DIGESTED_END];
    size_t size = target_read(reader->target, entry->file, ends,
                              entry->size <= sizeof ends ? entry->size : DIGESTED_END);
    if (entry->size > sizeof ends)
        size +=
            target_read(reader->target, entry->file + entry->size - DIGESTED_END, ends + size, DIGESTED_END);
    return (hash_bytes(ends, size) + hash_bytes(&entry->file, 2 * sizeof(uint64_t))) | 1;
}

static bool points_to(struct gdb_reader *reader, uint64_t link, uint64_t address)
{
    uint64_t value;
    return link && target_read_all(reader->target, link, &value, sizeof value) && value == address;
}

/* An entry's functions, and a copy of the code if they lie close together. */
struct entry_functions {
    struct range span;
    uint64_t size;
    uint8_t *code;
    struct symbol_sink sink;
};

static void measure(void *context, const struct reported_symbol *symbol)
{
    struct entry_functions *all = context;
    if (!is_function_range(symbol->range))
        return;
    all->span.start = all->size ? MIN(all->span.start, symbol->range.start) : symbol->range.start;
    all->span.end = MAX(all->span.end, symbol->range.end);
    all->size += range_size(symbol->range);
}

static void apply(void *context, const struct reported_symbol *given)
{
    const struct entry_functions *all = context;
    struct reported_symbol symbol = *given;
    if (!is_function_range(symbol.range))
        return;
    symbol.code = all->code ? all->code + (symbol.range.start - all->span.start) : NULL;
    all->sink.take(all->sink.context, &symbol);
}

static void parse(struct gdb_reader *reader, const uint8_t *file, size_t size, struct symbol_sink sink)
{
    if (gdb_elf_parse(file, size, sink) && (!reader->parse || reader->parse(file, size, sink) == -ENOEXEC) &&
        !reader->has_warned) {
        reader->has_warned = true;
        log_stats("gdb: leaving out entries that are in no format that we know");
    }
}

/* Returns false if the code is not there yet: Julia registers it first, and copies it into place later. */
static bool report_functions(struct gdb_reader *reader, const uint8_t *file, size_t size)
{
    struct entry_functions all = {.sink = reader->sink};
    parse(reader, file, size, (struct symbol_sink){&all, measure});
    uint8_t front[BLANK_SIZE], blank[BLANK_SIZE] = {0};
    if (!all.size)
        return true;
    if (target_read_all(reader->target, all.span.start, front, sizeof front) &&
        memcmp(front, blank, sizeof blank) == 0)
        return false;
    size_t span = range_size(all.span);
    all.code = span <= MIN(2 * all.size, LARGEST_REPORTED_FUNCTION) ? mem_alloc(span) : NULL;
    if (all.code && !target_read_all(reader->target, all.span.start, all.code, span)) {
        mem_free(all.code);
        all.code = NULL;
    }
    parse(reader, file, size, (struct symbol_sink){&all, apply});
    mem_free(all.code);
    return true;
}

/* Returns false if the entry should be tried again. */
static bool take_entry(struct gdb_reader *reader, struct sighting sighting)
{
    struct gdb_entry entry, after = {0};
    if (!target_read_all(reader->target, sighting.address, &entry, sizeof entry) ||
        entry.size > LARGEST_ENTRY)
        return true;
    uint8_t *file = mem_alloc(entry.size);
    bool copied = file && target_read_all(reader->target, entry.file, file, entry.size);
    bool steady = read_entry(reader, sighting.address, &after) == sighting.digest &&
                  after.file == entry.file && after.size == entry.size &&
                  (points_to(reader, sighting.link, sighting.address) ||
                   points_to(reader, after.previous, sighting.address));
    bool done = steady && (!copied || report_functions(reader, file, entry.size));
    mem_free(file);
    return done;
}

static struct hashmap_entry known_entry(struct sighting sighting)
{
    return (struct hashmap_entry){sighting.address, .number = sighting.digest};
}

/* Runtimes add entries at the front, so the walk ends at the first that we know. A sweep goes on: it finds
 * those added elsewhere, and forgets those that were removed. */
static void walk(struct gdb_reader *reader, struct gdb_list *list, bool sweep, struct sightings *fresh)
{
    struct hashmap visited = {0};
    struct gdb_entry entry = {.next = list->seen.first};
    for (uint64_t link = list->address + offsetof(struct gdb_descriptor, first);
         visited.count < MOST_ENTRIES;) {
        struct sighting sighting = {.address = entry.next, .link = link};
        link = sighting.address;
        sighting.digest = read_entry(reader, sighting.address, &entry);
        const struct hashmap_entry *known = hashmap_find(&list->known, sighting.address);
        bool is_new = !known || known->number != sighting.digest;
        /* A list may lead back into itself. */
        if (!sighting.digest || (!is_new && !sweep) || hashmap_find(&visited, sighting.address) ||
            hashmap_put(&visited, known_entry(sighting)) || (is_new && vec_push(fresh, sighting)))
            break;
    }
    /* A walk that broke off says nothing of the entries behind. */
    bool whole = sweep && !entry.next;
    hashmap_free(whole ? &list->known : &visited);
    if (whole)
        list->known = visited;
}

void gdb_list_poll(struct gdb_list *list, struct gdb_reader *reader, uint64_t now, bool last)
{
    struct gdb_descriptor descriptor;
    if (!target_read_all(reader->target, list->address, &descriptor, sizeof descriptor) ||
        descriptor.version != 1)
        return;
    list->unswept |= memcmp(&descriptor, &list->seen, sizeof descriptor) != 0;
    list->seen = descriptor;
    bool sweep = list->unswept && (last || now >= list->next_sweep);
    uint64_t start = target_now(reader->target);
    struct sightings fresh = {0};
    walk(reader, list, sweep, &fresh);
    if (sweep) {
        list->unswept = false;
        list->next_sweep = now + SWEEP_SHARE * MIN(target_now(reader->target) - start, 10 * MILLISECOND);
    }
    /* The oldest first, so that the newest has the last word on an address. */
    for (size_t i = fresh.count; i-- > 0;) {
        if (take_entry(reader, fresh.items[i])) {
            hashmap_put(&list->known, known_entry(fresh.items[i]));
        } else {
            hashmap_remove(&list->known, fresh.items[i].address);
            list->unswept = true;
        }
    }
    vec_free(&fresh);
}
