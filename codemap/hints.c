/* The table of hints. Addresses are in a name map. Fingerprints and patterns share a hash table, where a
 * function is looked up once by its fingerprint and once for each layout of fixed bytes. */
#include "hints.h"

#include "hash.h"
#include "namemap.h"

enum { FIRST_SLOTS = 64 };

/* The top bits of a key say what the others are, and keep it from being 0. */
#define KEY_FINGERPRINT (UINT64_C(1) << 62)
#define KEY_PATTERN (UINT64_C(2) << 62)
#define KEY_LAYOUT (UINT64_C(3) << 62)

struct slot {
    uint64_t key;
    uint64_t name : 61; /* an offset in `shape_names` */
    uint64_t unfinished : 1, uncertain : 1;
};

struct pattern_layout {
    uint64_t size, fixed;
};

struct hints {
    struct namemap addresses;
    struct bytes shape_names;
    struct slot *slots;
    size_t slot_count, used;
    struct pattern_layouts VEC(struct pattern_layout) layouts;
};

struct hints *hints_open(void)
{
    return mem_zalloc(sizeof(struct hints));
}

void hints_close(struct hints *hints)
{
    if (!hints)
        return;
    namemap_free(&hints->addresses);
    vec_free(&hints->shape_names);
    vec_free(&hints->layouts);
    mem_free(hints->slots);
    mem_free(hints);
}

static const char *name_of(const struct hints *hints, const struct slot *slot)
{
    return (const char *)hints->shape_names.items + slot->name;
}

const char *hints_at(const struct hints *hints, uint64_t address, struct range *range)
{
    return namemap_within(&hints->addresses, (struct range){address, address + 1}, range);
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
    if (settled && !strcmp(name_of(hints, slot), hint->name))
        return 0;
    size_t name = hints->shape_names.count;
    if (vec_append(&hints->shape_names, hint->name, strlen(hint->name) + 1))
        return -ENOMEM;
    hints->used += !slot->key;
    *slot = (struct slot){key, name, hint->unfinished, slot->uncertain || settled};
    return 0;
}

static int add_layout(struct hints *hints, struct pattern_layout layout)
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
        return namemap_assign(&hints->addresses, hint->range, text_of(hint->name));
    if (hint->kind == HINT_FINGERPRINT)
        return add_shape(hints, hint->fingerprint | KEY_FINGERPRINT, hint);
    int error = add_layout(hints, (struct pattern_layout){hint->pattern.size, hint->pattern.fixed});
    return error ? error : add_shape(hints, pattern_key(&hint->pattern), hint);
}

static const struct slot *match_layout(const struct hints *hints, struct pattern_layout layout,
                                       struct code entry)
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
        return (struct hint_match){name_of(hints, slot), HINT_FINGERPRINT, slot->uncertain};

    struct hint_match best = {.kind = HINT_PATTERN};
    int most_fixed = 0;
    for (size_t i = 0; i < hints->layouts.count; i++) {
        const struct pattern_layout *layout = &hints->layouts.items[i];
        int fixed = __builtin_popcountll(layout->fixed);
        if (fixed < most_fixed || !(slot = match_layout(hints, *layout, entry)))
            continue;
        const char *name = name_of(hints, slot);
        bool tied = best.name && fixed == most_fixed && (best.uncertain || strcmp(name, best.name) != 0);
        best = (struct hint_match){name, HINT_PATTERN, slot->uncertain || tied};
        most_fixed = fixed;
    }
    return best;
}
