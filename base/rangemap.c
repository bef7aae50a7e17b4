/* A two-level sorted array: at most two binary searches to find, and a short memmove to change. */
#include "rangemap.h"

enum {
    BLOCK_ENTRIES = 168, /* just under a page of them */
    CACHED_BLOCKS = 256, /* a map with more is unlikely to be in the processor's cache */
    CACHE_LINE = 64,
};

/* Never empty. */
struct rangemap_block {
    uint64_t end; /* of its last entry; kept here so that the outer search stays in one array */
    size_t count;
    struct range_entry *entries;
};

/* The index of the first of `count` ends, `stride` bytes apart, that is above `address`; the last one is.
 * Which half it lies in is too random to predict, so there is no branch on that. */
static inline uint32_t search(const uint64_t *ends, size_t stride, size_t count, uint64_t address)
{
    size_t low = 0;
    for (size_t half; (half = count / 2); count -= half)
        low += -(*(const uint64_t *)((const char *)ends + (low + half - 1) * stride) <= address) & half;
    return low;
}

/* A search waits for each of its cache misses in turn. Asked for at once, they overlap. */
static inline void prefetch(const struct rangemap_block *block)
{
    for (size_t offset = 0; offset < block->count * sizeof *block->entries; offset += CACHE_LINE)
        __builtin_prefetch((const char *)block->entries + offset);
}

/* The position of the first entry that ends after `address`; `block` is past the last if none does. */
static inline struct rangemap_position seek(const struct rangemap *map, uint64_t address)
{
    const struct rangemap_block *blocks = map->blocks.items;
    size_t count = map->blocks.count;
    if (!count || blocks[count - 1].end <= address)
        return (struct rangemap_position){count, 0};
    struct rangemap_position at = map->finger;
    if (at.block >= count || blocks[at.block].end <= address ||
        (at.block && blocks[at.block - 1].end > address)) {
        at.block = search(&blocks->end, sizeof *blocks, count, address);
        if (count > CACHED_BLOCKS)
            prefetch(&blocks[at.block]);
    }
    const struct range_entry *entries = blocks[at.block].entries;
    count = blocks[at.block].count;
    at.index += at.index < count && entries[at.index].range.end <= address;
    if (at.index >= count || entries[at.index].range.end <= address ||
        (at.index && entries[at.index - 1].range.end > address))
        at.index = search(&entries->range.end, sizeof *entries, count, address);
    return ((struct rangemap *)map)->finger = at;
}

static struct range_entry *entry_at(const struct rangemap *map, struct rangemap_position at)
{
    return at.block < map->blocks.count ? &map->blocks.items[at.block].entries[at.index] : NULL;
}

static void note_end(struct rangemap_block *block)
{
    block->end = block->entries[block->count - 1].range.end;
}

struct range_entry *rangemap_from(const struct rangemap *map, uint64_t address)
{
    return entry_at(map, seek(map, address));
}

struct range_entry *rangemap_before(const struct rangemap *map, uint64_t address)
{
    struct rangemap_position at = seek(map, address);
    struct range_entry *entry = entry_at(map, at);
    if (entry && entry->range.start < address)
        return entry;
    if (entry && at.index > 0)
        return entry - 1;
    if (at.block == 0)
        return NULL;
    const struct rangemap_block *block = &map->blocks.items[at.block - 1];
    return &block->entries[block->count - 1];
}

struct range_entry *rangemap_at(const struct rangemap *map, uint64_t address)
{
    struct range_entry *entry = rangemap_from(map, address);
    return entry && entry->range.start <= address ? entry : NULL;
}

struct range_entry *rangemap_overlap(const struct rangemap *map, struct range range)
{
    struct range_entry *entry = range.start < range.end ? rangemap_from(map, range.start) : NULL;
    return entry && entry->range.start < range.end ? entry : NULL;
}

/* Inserts a block at `index` whose count and end the caller still has to set. */
static struct rangemap_block *add_block(struct rangemap *map, size_t index)
{
    struct range_entry *entries = mem_alloc(BLOCK_ENTRIES * sizeof *entries);
    if (!entries || vec_reserve(&map->blocks, 1)) {
        mem_free(entries);
        return NULL;
    }
    struct rangemap_block *block = &map->blocks.items[index];
    memmove(block + 1, block, (map->blocks.count++ - index) * sizeof *block);
    *block = (struct rangemap_block){.entries = entries};
    return block;
}

/* Splits the full block at `at`, which then says where the new entry goes. */
static int split_block(struct rangemap *map, struct rangemap_position *at)
{
    struct rangemap_block *upper = add_block(map, at->block + 1);
    if (!upper)
        return -ENOMEM;
    struct rangemap_block *lower = upper - 1;
    /* Code is mostly written in ascending order, which should leave full blocks behind. */
    size_t kept = at->index == BLOCK_ENTRIES ? BLOCK_ENTRIES - 1 : BLOCK_ENTRIES / 2;
    upper->count = BLOCK_ENTRIES - kept;
    lower->count = kept;
    memcpy(upper->entries, lower->entries + kept, upper->count * sizeof *upper->entries);
    note_end(lower);
    note_end(upper);
    if (at->index > kept)
        *at = (struct rangemap_position){at->block + 1, at->index - kept};
    return 0;
}

int rangemap_insert(struct rangemap *map, struct range_entry entry)
{
    if (entry.range.start >= entry.range.end)
        return -EINVAL;
    struct rangemap_position at = seek(map, entry.range.start);
    const struct range_entry *next = entry_at(map, at);
    if (next && next->range.start < entry.range.end)
        return -EEXIST;
    if (!next && at.block > 0)
        at = (struct rangemap_position){at.block - 1, map->blocks.items[at.block - 1].count};
    else if (!next && !add_block(map, 0))
        return -ENOMEM;
    if (map->blocks.items[at.block].count == BLOCK_ENTRIES && split_block(map, &at))
        return -ENOMEM;

    struct rangemap_block *block = &map->blocks.items[at.block];
    struct range_entry *slot = &block->entries[at.index];
    memmove(slot + 1, slot, (block->count++ - at.index) * sizeof *slot);
    *slot = entry;
    note_end(block);
    map->count++;
    return 0;
}

static void remove_at(struct rangemap *map, struct rangemap_position at)
{
    struct rangemap_block *block = &map->blocks.items[at.block];
    struct range_entry *slot = &block->entries[at.index];
    memmove(slot, slot + 1, (--block->count - at.index) * sizeof *slot);
    map->count--;
    if (block->count) {
        note_end(block);
        return;
    }
    mem_free(block->entries);
    memmove(block, block + 1, (--map->blocks.count - at.block) * sizeof *block);
}

void rangemap_remove(struct rangemap *map, uint64_t address)
{
    struct rangemap_position at = seek(map, address);
    const struct range_entry *entry = entry_at(map, at);
    if (entry && entry->range.start <= address)
        remove_at(map, at);
}

int rangemap_erase(struct rangemap *map, struct range range)
{
    while (range.start < range.end) {
        struct rangemap_position at = seek(map, range.start);
        struct range_entry *entry = entry_at(map, at);
        if (!entry || entry->range.start >= range.end)
            break;
        struct range_entry upper = *entry;
        upper.range.start = range.end;
        if (entry->range.start < range.start) {
            entry->range.end = range.start;
            note_end(&map->blocks.items[at.block]);
            if (upper.range.end > range.end)
                return rangemap_insert(map, upper);
        } else if (upper.range.end > range.end) {
            *entry = upper;
        } else {
            remove_at(map, at);
        }
    }
    return 0;
}

int rangemap_assign(struct rangemap *map, struct range_entry entry)
{
    int error = rangemap_erase(map, entry.range);
    return error ? error : rangemap_insert(map, entry);
}

void rangemap_free(struct rangemap *map)
{
    vec_each (block, &map->blocks)
        mem_free(block->entries);
    vec_free(&map->blocks);
    map->count = 0;
}
