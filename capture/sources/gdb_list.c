/* The host changes the list and frees entries while we read, so each is copied through safe_read, and counts
 * only if it is still linked and unchanged afterwards. */
#include "capture/sources/gdb_list.h"

#include "hash.h"
#include "os/log.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "registered_code.h"
#include "runtimes/host.h"

enum { MOST_ENTRIES = 1 << 20, LARGEST_ENTRY = 32 << 20 };

/* malloc gives a new entry the addresses of an old one. An object's names and addresses are at its ends. */
enum { DIGESTED_END = 1024 };

/* No code starts with this many zeros. Erlang's modules start with a header, which has fewer. */
enum { BLANK_SIZE = 256 };

/* Walks to the end of the list take at most this share of the time. */
enum { SWEEP_SHARE = 1000 };

struct entry {
    uint64_t next, previous, file, size;
};

struct sighting {
    uint64_t address, digest;
    uint64_t link; /* where the pointer was that led to it */
};

struct sightings VEC(struct sighting);

/* Returns the entry's digest, or 0 if there is no entry. */
static uint64_t read_entry(uint64_t address, struct entry *entry)
{
    if (!address || !safe_read_all(address, entry, sizeof *entry))
        return 0;
    uint8_t ends[2 * DIGESTED_END];
    size_t size = safe_read(entry->file, ends, entry->size <= sizeof ends ? entry->size : DIGESTED_END);
    if (entry->size > sizeof ends)
        size += safe_read(entry->file + entry->size - DIGESTED_END, ends + size, DIGESTED_END);
    return (hash_bytes(ends, size) + hash_bytes(&entry->file, 2 * sizeof(uint64_t))) | 1;
}

static bool points_to(uint64_t link, uint64_t address)
{
    uint64_t value;
    return link && safe_read_all(link, &value, sizeof value) && value == address;
}

/* An entry's functions, and a copy of the code if they lie close together. */
struct functions {
    struct range span;
    uint64_t size;
    uint8_t *code;
};

static void measure(void *context, const struct reported_symbol *claim)
{
    struct functions *all = context;
    if (!is_function_range(claim->range))
        return;
    all->span.start = all->size ? MIN(all->span.start, claim->range.start) : claim->range.start;
    all->span.end = MAX(all->span.end, claim->range.end);
    all->size += range_size(claim->range);
}

static void apply(void *context, const struct reported_symbol *given)
{
    const struct functions *all = context;
    struct reported_symbol claim = *given;
    if (!is_function_range(claim.range))
        return;
    claim.code = all->code ? all->code + (claim.range.start - all->span.start) : NULL;
    claim_apply(&claim);
}

static void parse(const uint8_t *file, size_t size, struct symbol_sink sink)
{
    static bool warned;
    if (gdb_elf_parse(file, size, sink) && runtimes_parse_gdb_entry(file, size, sink) == -ENOEXEC &&
        !warned) {
        warned = true;
        log_stats("gdb: leaving out entries that are neither ELF objects nor Erlang's");
    }
}

/* Returns false if the code is not there yet: Julia registers it first, and copies it into place later. */
static bool claim_functions(const uint8_t *file, size_t size)
{
    struct functions all = {0};
    parse(file, size, (struct symbol_sink){&all, measure});
    uint8_t front[BLANK_SIZE], blank[BLANK_SIZE] = {0};
    if (!all.size)
        return true;
    if (safe_read_all(all.span.start, front, sizeof front) && memcmp(front, blank, sizeof blank) == 0)
        return false;
    size_t span = range_size(all.span);
    all.code = span <= MIN(2 * all.size, LARGEST_REPORTED_FUNCTION) ? mem_alloc(span) : NULL;
    if (all.code && !safe_read_all(all.span.start, all.code, span)) {
        mem_free(all.code);
        all.code = NULL;
    }
    parse(file, size, (struct symbol_sink){&all, apply});
    mem_free(all.code);
    return true;
}

/* Returns false if the entry should be tried again. */
static bool take_entry(struct sighting sighting)
{
    struct entry entry, after = {0};
    if (!safe_read_all(sighting.address, &entry, sizeof entry) || entry.size > LARGEST_ENTRY)
        return true;
    uint8_t *file = mem_alloc(entry.size);
    bool copied = file && safe_read_all(entry.file, file, entry.size);
    bool steady = read_entry(sighting.address, &after) == sighting.digest && after.file == entry.file &&
                  after.size == entry.size &&
                  (points_to(sighting.link, sighting.address) || points_to(after.previous, sighting.address));
    bool done = steady && (!copied || claim_functions(file, entry.size));
    mem_free(file);
    return done;
}

static struct range_entry known_entry(struct sighting sighting)
{
    return (struct range_entry){{sighting.address, sighting.address + 1}, .number = sighting.digest};
}

/* Runtimes add entries at the front, so the walk ends at the first that we know. A sweep goes on: it finds
 * those added elsewhere, and forgets those that were removed. */
static void walk(struct gdb_list *list, bool sweep, struct sightings *fresh)
{
    struct rangemap visited = {0};
    struct entry entry = {.next = list->seen.first};
    for (uint64_t link = list->address + offsetof(struct gdb_descriptor, first);
         visited.count < MOST_ENTRIES;) {
        struct sighting sighting = {.address = entry.next, .link = link};
        link = sighting.address;
        sighting.digest = read_entry(sighting.address, &entry);
        const struct range_entry *known = rangemap_at(&list->known, sighting.address);
        bool is_new = !known || known->number != sighting.digest;
        /* A list that leads back into itself fails to insert. */
        if (!sighting.digest || (!is_new && !sweep) || rangemap_insert(&visited, known_entry(sighting)) ||
            (is_new && vec_push(fresh, sighting)))
            break;
    }
    /* A walk that broke off says nothing of the entries behind. */
    bool whole = sweep && !entry.next;
    rangemap_free(whole ? &list->known : &visited);
    if (whole)
        list->known = visited;
}

void gdb_list_poll(struct gdb_list *list, uint64_t now, bool last)
{
    struct gdb_descriptor descriptor;
    if (!safe_read_all(list->address, &descriptor, sizeof descriptor) || descriptor.version != 1)
        return;
    list->unswept |= memcmp(&descriptor, &list->seen, sizeof descriptor) != 0;
    list->seen = descriptor;
    bool sweep = list->unswept && (last || now >= list->next_sweep);
    uint64_t start = sys_now();
    struct sightings fresh = {0};
    walk(list, sweep, &fresh);
    if (sweep) {
        list->unswept = false;
        list->next_sweep = now + SWEEP_SHARE * MIN(sys_now() - start, 10 * MILLISECOND);
    }
    /* The oldest first, so that the newest has the last word on an address. */
    for (size_t i = fresh.count; i-- > 0;) {
        if (take_entry(fresh.items[i])) {
            rangemap_assign(&list->known, known_entry(fresh.items[i]));
        } else {
            rangemap_remove(&list->known, fresh.items[i].address);
            list->unswept = true;
        }
    }
    vec_free(&fresh);
}
