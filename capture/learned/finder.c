/* Each word of memory is first compared with the bounds of all code, which almost none passes. */
#include "capture/learned/finder.h"

#include "hash.h"

#include <sys/mman.h>

enum {
    AREA_GAP = 1 << 20, /* code that lies closer together is taken for one reservation */
    AREA_ALIGNMENT = 4096,
    READ_SIZE = 64 * 1024,
    REGION_UNIT = 1 << 30,
    MOST_REGIONS = 8,
    FAILURE_SLOTS = 1 << 16,
    WANTED_LIMIT = 1 << 20,
};

void finder_add_code(struct record_finder *finder, struct range range)
{
    size_t count = finder->areas.count;
    if (count && range.start < finder->areas.items[count - 1].end + AREA_GAP)
        finder->areas.items[count - 1].end = range.end;
    else
        vec_push(&finder->areas, ((struct range){align_down(range.start, AREA_ALIGNMENT), range.end}));
}

void finder_find_regions(struct record_finder *finder)
{
    struct ranges *regions = &finder->regions;
    struct mapping mapping;
    regions->count = 0;
    for (uint64_t end = 0;
         target_find_mapping(finder->target, end, 0, &mapping) && may_be_pointer(mapping.range.start);) {
        struct range *last = regions->items && regions->count ? &regions->items[regions->count - 1] : NULL;
        end = align_up(mapping.range.end, REGION_UNIT);
        if (last && (mapping.range.start < last->end + REGION_UNIT || regions->count == MOST_REGIONS))
            last->end = end;
        else if (vec_push(regions, ((struct range){mapping.range.start, end})))
            return;
    }
}

void finder_retry(struct record_finder *finder)
{
    mem_free(finder->failures);
    finder->failures = mem_zalloc(FAILURE_SLOTS * sizeof *finder->failures);
}

static uint32_t text_by(struct record_finder *finder, const struct held_memory *memory,
                        const struct text_chain *chain, uint64_t address, bool needs_word)
{
    char text[LEARNED_TEXT_LIMIT + 1];
    if (!chain_text(memory, chain, address, text))
        return NO_ID;
    /* An operator has a name without letters. A scope with none is a runtime's word for "no class". */
    if (needs_word && !text[strspn(text, "!\"#$%&'()*+,-./:;<=>?@[\\]^`{|}~ ")])
        return NO_ID;
    return intern_put(&finder->texts, text, strlen(text));
}

static void follow(struct record_finder *finder, const struct held_memory *memory, struct claim claim)
{
    const struct name_path *path = &finder->paths[claim.path];
    uint64_t key[] = {claim.path, chain_walk(memory, &path->name, path->name.load_count > 0, claim.origin)};
    uint64_t hash = hash_bytes(key, sizeof key);
    uint32_t unkept = 0, *failure = finder->failures ? &finder->failures[hash % FAILURE_SLOTS] : &unkept;
    uint32_t tag = hash >> 32 | 1;
    if (*failure == tag)
        return;
    claim.name = text_by(finder, memory, &path->name, claim.origin, path->name.form == TEXT_TERMINATED);
    if (claim.name == NO_ID) {
        *failure = tag;
        return;
    }
    claim.scope = path->has_scope ? text_by(finder, memory, &path->scope,
                                            chain_walk(memory, &path->name, path->fork, claim.origin), true)
                                  : NO_ID;
    vec_push(&finder->claims, claim);
}

/* Completes `claim`, which has its path and record. Returns whether that may be about code at `start`. */
static bool place(struct record_finder *finder, const struct held_memory *memory, uint64_t start,
                  struct claim *claim)
{
    const struct name_path *path = &finder->paths[claim->path];
    struct code_piece piece;
    if (start % path->alignment)
        return false;
    /* A size in the record is at hand, and is the cheapest check. */
    bool is_at_hand = path->extent == EXTENT_SIZE || path->extent == EXTENT_END;
    uint64_t size = is_at_hand ? path_extent(memory, path, claim->record, start) : 1;
    if (!size || !finder->locate(finder->context, claim->record, start, &piece))
        return false;
    if (path->extent == EXTENT_HEADER_SIZE)
        size = path_extent(memory, path, claim->record, start);
    claim->range = (struct range){start, start + size};
    claim->kind = CLAIM_EXACT;
    if (path->extent == EXTENT_NONE) {
        claim->kind = piece.is_entry && piece.range.start == start ? CLAIM_FUNCTION : CLAIM_INSIDE;
        claim->range = claim->kind == CLAIM_FUNCTION ? piece.range : claim->range;
    }
    return range_overlaps(claim->range, piece.range);
}

/* The quickest check of all: in a record, the first load is of a pointer. */
static inline bool may_be_record(const struct held_memory *memory, const struct name_path *path,
                                 uint64_t record)
{
    uint64_t slot = record + path->name.loads[0] - memory->held.address, word;
    if (path->has_back || !path->name.load_count || slot >= align_down(memory->held.size, sizeof word))
        return true;
    if (slot % sizeof word)
        return false;
    memcpy(&word, memory->held.bytes + slot, sizeof word);
    return held_may_read(memory, word);
}

/* The anchor at `record` stands for `address`. */
static void try_anchor(struct record_finder *finder, const struct held_memory *memory, enum anchor anchor,
                       uint64_t record, uint64_t address)
{
    for (uint32_t i = 0; i < finder->path_count; i++) {
        const struct name_path *path = &finder->paths[i];
        if (path->anchor != (int32_t)anchor || !may_be_record(memory, path, record))
            continue;
        struct claim claim = {.record = record, .origin = record, .path = i};
        if (!place(finder, memory, address - path->delta, &claim))
            continue;
        if (!path->has_back)
            follow(finder, memory, claim);
        else if (finder->wanted.count < WANTED_LIMIT)
            hashmap_add(&finder->wanted, record + path->back);
    }
}

/* The word at `origin` points to `wanted`. */
static void try_step_back(struct record_finder *finder, const struct held_memory *memory, uint64_t origin,
                          uint64_t wanted)
{
    for (uint32_t i = 0; i < finder->path_count; i++) {
        const struct name_path *path = &finder->paths[i];
        struct claim claim = {.record = wanted - path->back, .origin = origin, .path = i};
        if (path->has_back &&
            place(finder, memory, held_number(memory, claim.record, 8) - path->delta, &claim))
            follow(finder, memory, claim);
    }
}

static bool is_near_code(const struct ranges *areas, uint64_t address)
{
    size_t low = 0, high = areas->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (areas->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < areas->count && address + LEARNED_OFFSET_LIMIT >= areas->items[low].start;
}

static void find_pointers(struct record_finder *finder, const struct held_memory *memory)
{
    const struct ranges *areas = &finder->areas;
    struct range bounds = {areas->items[0].start - LEARNED_OFFSET_LIMIT, areas->items[areas->count - 1].end};
    struct code held = memory->held;
    bool steps_back = finder_steps_back(finder);
    uint64_t word;
    for (size_t at = 0; at + sizeof word <= held.size; at += sizeof word) {
        memcpy(&word, held.bytes + at, sizeof word);
        if (word - bounds.start < range_size(bounds) && is_near_code(areas, word))
            try_anchor(finder, memory, ANCHOR_POINTER, held.address + at, word);
        else if (steps_back && may_be_pointer(word) && hashmap_find(&finder->wanted, word))
            try_step_back(finder, memory, held.address + at, word);
    }
}

struct range finder_offset_area(const struct record_finder *finder)
{
    struct range largest = {0, 0};
    vec_each (area, &finder->areas)
        largest = range_size(*area) > range_size(largest) ? *area : largest;
    return largest;
}

static void find_offsets(struct record_finder *finder, const struct held_memory *memory)
{
    struct range largest = finder_offset_area(finder);
    struct code held = memory->held;
    uint32_t offset;
    for (size_t at = 0; at + sizeof offset <= held.size; at += sizeof offset) {
        memcpy(&offset, held.bytes + at, sizeof offset);
        if (offset && offset < range_size(largest))
            try_anchor(finder, memory, ANCHOR_OFFSET, held.address + at, largest.start + offset);
    }
}

void finder_read(struct record_finder *finder, struct range range)
{
    if (!finder->areas.count || vec_reserve(&finder->buffer, READ_SIZE))
        return;
    for (uint64_t at = range.start; at < range.end; at += READ_SIZE) {
        size_t size = target_read(finder->target, at, finder->buffer.items, MIN(range.end - at, READ_SIZE));
        struct held_memory memory = {finder->target,
                                     {at, finder->buffer.items, size},
                                     finder->regions.count ? &finder->regions : NULL};
        if (finder_has_anchor(finder, ANCHOR_POINTER))
            find_pointers(finder, &memory);
        if (finder_has_anchor(finder, ANCHOR_OFFSET))
            find_offsets(finder, &memory);
    }
    /* In a host, the buffer is memory to be searched too. */
    if (finder->target->is_self)
        memset(finder->buffer.items, 0, MIN(range_size(range), READ_SIZE));
}

void finder_try_code(struct record_finder *finder, uint64_t start)
{
    try_anchor(finder, &(struct held_memory){.target = finder->target}, ANCHOR_CODE, start, start);
}

bool finder_has_anchor(const struct record_finder *finder, enum anchor anchor)
{
    for (size_t i = 0; i < finder->path_count; i++)
        if (finder->paths[i].anchor == (int32_t)anchor)
            return true;
    return false;
}

bool finder_steps_back(const struct record_finder *finder)
{
    for (size_t i = 0; i < finder->path_count; i++)
        if (finder->paths[i].has_back)
            return true;
    return false;
}

/* A stack has leftovers of records, and reading a device's memory may do something. */
bool mapping_may_have_records(const struct mapping *mapping)
{
    const char *path = mapping->path;
    bool is_device = !strncmp(path, "/dev/", 5) && strncmp(path, "/dev/zero", 9) != 0 &&
                     strncmp(path, "/dev/shm/", 9) != 0;
    return (mapping->prot & PROT_WRITE) && (mapping->prot & PROT_READ) && !is_device &&
           strcmp(path, "[stack]") != 0 && strncmp(path, "anon_inode:", 11) != 0;
}

void finder_free(struct record_finder *finder)
{
    mem_free(finder->failures);
    vec_free(&finder->areas);
    vec_free(&finder->regions);
    vec_free(&finder->claims);
    intern_free(&finder->texts);
    hashmap_free(&finder->wanted);
    vec_free(&finder->buffer);
}
