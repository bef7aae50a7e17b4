/* The table of hints. Addresses are in a range map. Fingerprints and patterns share a hash table, where a
 * function is looked up once by its fingerprint and once for each layout of fixed bytes. */
#include "hints.h"

#include "hash.h"
#include "rangemap.h"

enum { FIRST_SLOTS = 64, LEAST_REPACK = 64 * 1024 };

/* The top bits of a key say what the others are, and keep it from being 0. */
#define KEY_FINGERPRINT (UINT64_C(1) << 62)
#define KEY_PATTERN (UINT64_C(2) << 62)
#define KEY_LAYOUT (UINT64_C(3) << 62)

struct slot {
    uint64_t key;
    uint64_t name : 61; /* an offset in `shape_names` */
    uint64_t unfinished : 1, uncertain : 1;
};

struct layout {
    uint64_t size, fixed;
};

struct hints {
    struct rangemap addresses; /* to offsets in `address_names` */
    struct bytes address_names, shape_names;
    size_t repack_at; /* the size of `address_names` at which to drop those that no range has any more */
    bool has_lost_names;
    struct slot *slots;
    size_t slot_count, used;
    struct layouts VEC(struct layout) layouts;
};

struct hints *hints_open(void)
{
    return mem_zalloc(sizeof(struct hints));
}

void hints_close(struct hints *hints)
{
    if (!hints)
        return;
    rangemap_free(&hints->addresses);
    vec_free(&hints->address_names);
    vec_free(&hints->shape_names);
    vec_free(&hints->layouts);
    mem_free(hints->slots);
    mem_free(hints);
}

static const char *name_at(const struct bytes *names, uint64_t offset)
{
    return (const char *)names->items + offset;
}

static int store_name(struct bytes *names, const char *name)
{
    return vec_append(names, name, strlen(name) + 1);
}

static void repack_address_names(struct hints *hints)
{
    struct bytes kept = {0};
    size_t size = 0;
    rangemap_each (entry, &hints->addresses, ALL_ADDRESSES)
        size += strlen(name_at(&hints->address_names, entry->number)) + 1;
    hints->repack_at = 2 * size;
    hints->has_lost_names = false;
    if (vec_reserve(&kept, size))
        return;
    rangemap_each (entry, &hints->addresses, ALL_ADDRESSES) {
        const char *name = name_at(&hints->address_names, entry->number);
        entry->number = kept.count;
        store_name(&kept, name);
    }
    vec_free(&hints->address_names);
    hints->address_names = kept;
}

static int add_address(struct hints *hints, const struct hint *hint)
{
    if (hints->has_lost_names && hints->address_names.count > MAX(hints->repack_at, LEAST_REPACK))
        repack_address_names(hints);
    struct range_entry entry = {.range = hint->range, .number = hints->address_names.count};
    int error = store_name(&hints->address_names, hint->name);
    if (error || (error = rangemap_insert(&hints->addresses, entry)) != -EEXIST)
        return error;
    hints->has_lost_names = true;
    return rangemap_assign(&hints->addresses, entry);
}

const char *hints_within(const struct hints *hints, struct range within, struct range *range)
{
    const struct range_entry *entry = rangemap_overlap(&hints->addresses, within);
    if (!entry)
        return NULL;
    *range = entry->range;
    return name_at(&hints->address_names, entry->number);
}

const char *hints_at(const struct hints *hints, uint64_t address, struct range *range)
{
    return hints_within(hints, (struct range){address, address + 1}, range);
}

void hints_erase(struct hints *hints, struct range range)
{
    rangemap_erase(&hints->addresses, range);
    hints->has_lost_names = true;
    if (!hints->addresses.count)
        vec_free(&hints->address_names);
}

/* The slot that has `key`, or the empty one where it belongs. */
static struct slot *find_slot(struct slot *slots, size_t count, uint64_t key)
{
    /* The top bits keep the order of the slots when the table grows, which makes that a quick copy. */
    size_t index = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - __builtin_ctzll(count));
    while (slots[index].key && slots[index].key != key)
        index = (index + 1) & (count - 1);
    return &slots[index];
}

static const struct slot *look_up(const struct hints *hints, uint64_t key)
{
    const struct slot *slot = hints->used ? find_slot(hints->slots, hints->slot_count, key) : NULL;
    return slot && slot->key ? slot : NULL;
}

/* As find_slot, after making room for one more. Returns NULL when memory is short. */
static struct slot *claim_slot(struct hints *hints, uint64_t key)
{
    if (4 * hints->used >= 3 * hints->slot_count) {
        size_t count = MAX(2 * hints->slot_count, FIRST_SLOTS);
        struct slot *slots = mem_zalloc(count * sizeof *slots);
        if (!slots)
            return NULL;
        for (size_t i = 0; i < hints->slot_count; i++)
            if (hints->slots[i].key)
                *find_slot(slots, count, hints->slots[i].key) = hints->slots[i];
        mem_free(hints->slots);
        hints->slots = slots;
        hints->slot_count = count;
    }
    return find_slot(hints->slots, hints->slot_count, key);
}

static int add_shape(struct hints *hints, uint64_t key, const struct hint *hint)
{
    struct slot *slot = claim_slot(hints, key);
    if (!slot)
        return -ENOMEM;
    bool settled = slot->key && !slot->unfinished;
    if (settled && !strcmp(name_at(&hints->shape_names, slot->name), hint->name))
        return 0;
    size_t name = hints->shape_names.count;
    if (store_name(&hints->shape_names, hint->name))
        return -ENOMEM;
    hints->used += !slot->key;
    *slot = (struct slot){key, name, hint->unfinished, slot->uncertain || settled};
    return 0;
}

static int add_layout(struct hints *hints, struct layout layout)
{
    uint64_t key = hash_bytes(&layout, sizeof layout) >> 2 | KEY_LAYOUT;
    if (look_up(hints, key))
        return 0;
    if (hints->layouts.count == HINT_LAYOUT_LIMIT)
        return -E2BIG;
    struct slot *slot = claim_slot(hints, key);
    if (!slot || vec_push(&hints->layouts, layout))
        return -ENOMEM;
    slot->key = key;
    hints->used++;
    return 0;
}

/* 62 bits of hash stand for the pattern itself. */
static uint64_t pattern_key(const struct hint_pattern *pattern)
{
    return hash_bytes(pattern, offsetof(struct hint_pattern, bytes) + pattern->size) >> 2 | KEY_PATTERN;
}

int hints_add(struct hints *hints, const struct hint *hint)
{
    if (hint->kind == HINT_ADDRESS)
        return add_address(hints, hint);
    if (hint->kind == HINT_FINGERPRINT)
        return add_shape(hints, hint->fingerprint | KEY_FINGERPRINT, hint);
    int error = add_layout(hints, (struct layout){hint->pattern.size, hint->pattern.fixed});
    return error ? error : add_shape(hints, pattern_key(&hint->pattern), hint);
}

bool hints_have_shapes(const struct hints *hints)
{
    return hints->used > 0;
}

static const struct slot *match_layout(const struct hints *hints, struct layout layout, struct code entry)
{
    if (layout.size > entry.size)
        return NULL;
    struct hint_pattern pattern = {.size = layout.size, .fixed = layout.fixed};
    for (size_t i = 0; i < layout.size; i++)
        pattern.bytes[i] = layout.fixed >> i & 1 ? entry.bytes[i] : 0;
    return look_up(hints, pattern_key(&pattern));
}

struct hint_match hints_match(const struct hints *hints, uint64_t fingerprint, struct code entry)
{
    const struct slot *slot = look_up(hints, fingerprint | KEY_FINGERPRINT);
    if (slot)
        return (struct hint_match){name_at(&hints->shape_names, slot->name), HINT_FINGERPRINT,
                                   slot->uncertain};

    struct hint_match best = {.kind = HINT_PATTERN};
    int most_fixed = 0;
    for (size_t i = 0; i < hints->layouts.count; i++) {
        const struct layout *layout = &hints->layouts.items[i];
        int fixed = __builtin_popcountll(layout->fixed);
        if (fixed < most_fixed || !(slot = match_layout(hints, *layout, entry)))
            continue;
        const char *name = name_at(&hints->shape_names, slot->name);
        bool tied = best.name && fixed == most_fixed && (best.uncertain || strcmp(name, best.name) != 0);
        best = (struct hint_match){name, HINT_PATTERN, slot->uncertain || tied};
        most_fixed = fixed;
    }
    return best;
}
