/* The table of fingerprints and patterns. They share a hash map, where a function is looked up once by its
 * fingerprint and once for each layout of fixed bytes. */
#include "hints.h"

#include "hash.h"
#include "hashmap.h"

/* The top bits of a key say what the others are. */
#define KEY_FINGERPRINT (UINT64_C(1) << 62)
#define KEY_PATTERN (UINT64_C(2) << 62)
#define KEY_LAYOUT (UINT64_C(3) << 62)

/* A shape's value is the offset of its name in `names`, with these above it. */
#define VALUE_UNFINISHED (UINT64_C(1) << 62)
#define VALUE_UNCERTAIN (UINT64_C(1) << 63)

struct pattern_layout {
    uint64_t size, fixed;
};

struct hints {
    struct hashmap shapes;
    struct bytes names;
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
    hashmap_free(&hints->shapes);
    vec_free(&hints->names);
    vec_free(&hints->layouts);
    mem_free(hints);
}

static struct hint_match look_up(const struct hints *hints, uint64_t key, enum hint_kind kind)
{
    const struct hashmap_entry *shape = hashmap_find(&hints->shapes, key);
    if (!shape)
        return (struct hint_match){.kind = kind};
    const char *name =
        (const char *)hints->names.items + (shape->number & ~(VALUE_UNFINISHED | VALUE_UNCERTAIN));
    return (struct hint_match){name, kind, shape->number & VALUE_UNCERTAIN};
}

static int add_shape(struct hints *hints, uint64_t key, const struct hint *hint)
{
    struct hint_match earlier = look_up(hints, key, hint->kind);
    bool settled = earlier.name && !(hashmap_find(&hints->shapes, key)->number & VALUE_UNFINISHED);
    if (settled && !strcmp(earlier.name, hint->name))
        return 0;
    uint64_t value = hints->names.count | (hint->unfinished ? VALUE_UNFINISHED : 0) |
                     (earlier.uncertain || settled ? VALUE_UNCERTAIN : 0);
    return vec_append(&hints->names, hint->name, strlen(hint->name) + 1)
               ?: hashmap_put(&hints->shapes, (struct hashmap_entry){.key = key, .number = value});
}

static int add_layout(struct hints *hints, struct pattern_layout layout)
{
    uint64_t key = hash_bytes(&layout, sizeof layout) >> 2 | KEY_LAYOUT;
    if (hashmap_find(&hints->shapes, key))
        return 0;
    if (hints->layouts.count == HINT_LAYOUT_LIMIT)
        return -E2BIG;
    return vec_push(&hints->layouts, layout)
               ?: hashmap_put(&hints->shapes, (struct hashmap_entry){.key = key});
}

/* 62 bits of hash stand for the pattern itself. */
static uint64_t pattern_key(const struct hint_pattern *pattern)
{
    return hash_bytes(pattern, offsetof(struct hint_pattern, bytes) + pattern->size) >> 2 | KEY_PATTERN;
}

int hints_add(struct hints *hints, const struct hint *hint)
{
    if (hint->kind == HINT_ADDRESS || hint->kind == HINT_LEARNED)
        return 0;
    if (hint->kind == HINT_FINGERPRINT)
        return add_shape(hints, hint->fingerprint | KEY_FINGERPRINT, hint);
    int error = add_layout(hints, (struct pattern_layout){hint->pattern.size, hint->pattern.fixed});
    return error ? error : add_shape(hints, pattern_key(&hint->pattern), hint);
}

static struct hint_match match_layout(const struct hints *hints, struct pattern_layout layout,
                                      struct code entry)
{
    if (layout.size > entry.size)
        return (struct hint_match){0};
    struct hint_pattern pattern = {.size = layout.size, .fixed = layout.fixed};
    for (size_t i = 0; i < layout.size; i++)
        pattern.bytes[i] = layout.fixed >> i & 1 ? entry.bytes[i] : 0;
    return look_up(hints, pattern_key(&pattern), HINT_PATTERN);
}

struct hint_match hints_match(const struct hints *hints, uint64_t fingerprint, struct code entry)
{
    struct hint_match match = look_up(hints, fingerprint | KEY_FINGERPRINT, HINT_FINGERPRINT);
    if (match.name)
        return match;

    struct hint_match best = {.kind = HINT_PATTERN};
    int most_fixed = 0;
    for (size_t i = 0; i < hints->layouts.count; i++) {
        const struct pattern_layout *layout = &hints->layouts.items[i];
        int fixed = __builtin_popcountll(layout->fixed);
        if (fixed < most_fixed || !(match = match_layout(hints, *layout, entry)).name)
            continue;
        match.uncertain |=
            best.name && fixed == most_fixed && (best.uncertain || strcmp(match.name, best.name) != 0);
        best = match;
        most_fixed = fixed;
    }
    return best;
}
