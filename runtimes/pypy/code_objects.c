/* RPython lays objects out anew in each build. A header word holds the type; an array then has its length,
 * and a string its hash and its length. The fields of a code object are told by their values. */
#include "runtimes/pypy/code_objects.h"

#include "rangemap.h"

#include <sys/mman.h>

enum {
    OBJECT_WORDS = 48,
    ARRAY_HEADER = 16,
    STRING_HEADER = 24,
    ID_STEP = 4,
    /* The list doubles from 4, and holds the code that is built into PyPy from the start. */
    FEWEST_REFERENCES = 256,
    MOST_REFERENCES = 1 << 24,
    PLACES_TRIED = 256,
    SPECIMENS = 64,
    FEWEST_SPECIMENS = 32,
    LAST_LINE = 1 << 20,
    SEARCHED_WORDS = 8192,
};

struct heap_object {
    uint64_t words[OBJECT_WORDS];
};

static bool follow(struct target *target, uint64_t reference, struct heap_object *object)
{
    uint64_t address = target_get(target, uint64_t, reference + sizeof(uint64_t));
    *object = (struct heap_object){0};
    return address && target_read(target, address, object, sizeof *object);
}

/* With `type` 0, it is set. */
static bool read_string(struct target *target, uint64_t address, uint32_t *type, char out[CODE_TEXT_SIZE])
{
    uint64_t header[STRING_HEADER / sizeof(uint64_t)];
    if (address % sizeof address || address <= UINT16_MAX ||
        !target_read_all(target, address, header, sizeof header) || (*type && (uint32_t)header[0] != *type) ||
        !header[2] || header[2] >= CODE_TEXT_SIZE ||
        !target_read_all(target, address + STRING_HEADER, out, header[2]) || memchr(out, '\0', header[2]))
        return false;
    out[header[2]] = '\0';
    *type = (uint32_t)header[0];
    return true;
}

static bool can_be_length(uint64_t length)
{
    return length >= FEWEST_REFERENCES && length <= MOST_REFERENCES && !(length & (length - 1));
}

struct specimens {
    size_t count;
    struct heap_object objects[SPECIMENS];
};

/* At even steps through the array. All must have one type. */
static bool collect(struct target *target, uint64_t array, uint64_t length, struct specimens *all)
{
    all->count = 0;
    for (uint64_t i = 0; i < length && all->count < SPECIMENS; i += length / PLACES_TRIED) {
        struct heap_object *object = &all->objects[all->count];
        if (follow(target, target_get(target, uint64_t, array + ARRAY_HEADER + i * sizeof i), object))
            all->count++;
        if (!all->count ||
            (object->words[0] && (uint32_t)object->words[0] != (uint32_t)all->objects[0].words[0]))
            return false;
    }
    return all->count >= FEWEST_SPECIMENS;
}

/* Ids differ, and unlike pointers not all are multiples of 8. */
static bool holds_ids(const struct specimens *all, unsigned field)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < all->count; i++) {
        bits |= all->objects[i].words[field];
        for (size_t other = 0; other < i; other++)
            if (all->objects[i].words[field] == all->objects[other].words[field])
                return false;
    }
    return bits % (2 * (uint64_t)ID_STEP) == ID_STEP;
}

struct text_counts {
    size_t strings, paths, names, qualified;
};

static struct text_counts count_texts(struct target *target, const struct specimens *all, unsigned field,
                                      uint32_t *type)
{
    struct text_counts counts = {0};
    char text[CODE_TEXT_SIZE];
    for (size_t i = 0; i < all->count && i < 2 * counts.strings + 2; i++) {
        if (!read_string(target, all->objects[i].words[field], type, text))
            continue;
        size_t plain = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_<>.");
        counts.strings++;
        counts.paths += strchr(text, '/') || strstr(text, "<frozen ");
        counts.names += !text[plain];
        counts.qualified += strchr(text, '.') != NULL;
    }
    return counts;
}

static bool holds_lines(const struct specimens *all, unsigned field)
{
    size_t changes = 0;
    for (size_t i = 0; i < all->count; i++) {
        if (all->objects[i].words[field] > LAST_LINE)
            return false;
        changes += i && all->objects[i].words[field] != all->objects[i - 1].words[field];
    }
    return 4 * changes > 3 * all->count;
}

static bool learn_fields(struct code_layout *layout, struct target *target, const struct specimens *all)
{
    *layout = (struct code_layout){.type = (uint32_t)all->objects[0].words[0]};
    size_t most = all->count * 3 / 4, qualified = 0;
    for (unsigned field = 1; field < OBJECT_WORDS && !layout->id; field++)
        layout->id = holds_ids(all, field) ? field : 0;
    for (unsigned field = 1; layout->id && field + 1 < OBJECT_WORDS; field++) {
        uint32_t type = layout->string_type;
        struct text_counts counts = count_texts(target, all, field, &type);
        if (counts.paths > most && !layout->file) {
            layout->file = field;
            layout->string_type = type;
        } else if (counts.names > most && (!layout->name || counts.qualified > qualified)) {
            layout->name = field;
            qualified = counts.qualified;
        }
    }
    /* Fields are in the order of their names: co_filename, co_firstlineno. */
    layout->line = layout->file && holds_lines(all, layout->file + 1) ? layout->file + 1 : 0;
    return layout->name && layout->file;
}

struct layout_search {
    struct target *target;
    struct range variables;
    struct rangemap heaps;
    struct code_layout *layout;
    struct range all_heaps, library; /* which is the gap between two of them */
    uint64_t static_array;
    struct specimens all;
    uint64_t words[SEARCHED_WORDS];
};

/* Each is given the variables in turn, until it returns true. */
typedef bool variable_test(struct layout_search *search, uint64_t address, uint64_t value);

static bool learn_from(struct layout_search *search, uint64_t array, uint64_t length)
{
    return can_be_length(length) && collect(search->target, array, length, &search->all) &&
           learn_fields(search->layout, search->target, &search->all);
}

/* Few of the variables lead out of the library. The first test has no branch for the others to mispredict. */
static bool leads_to_grown_list(struct layout_search *search, uint64_t address, uint64_t value)
{
    (void)address;
    unsigned is_outside = (unsigned)(value - search->all_heaps.start < range_size(search->all_heaps)) &
                          (unsigned)(value - search->library.start >= range_size(search->library));
    return is_outside && value % sizeof value == 0 && rangemap_at(&search->heaps, value) &&
           learn_from(search, value, target_get(search->target, uint64_t, value + sizeof value));
}

static void list_heaps(struct layout_search *search)
{
    if (target_refresh_mappings(search->target))
        return;
    search->library = (struct range){0, search->variables.end};
    for (struct mapping at = {0}; target_find_mapping(search->target, at.range.end, PROT_WRITE, &at);) {
        if (at.inode || rangemap_insert(&search->heaps, (struct range_entry){at.range, .number = 0}))
            continue;
        search->all_heaps = (struct range){search->all_heaps.start ?: at.range.start, at.range.end};
        if (at.range.end <= search->variables.start)
            search->library.start = at.range.end;
    }
}

/* Until the list has grown, its array is among the variables too. */
static bool is_length_of_list(struct layout_search *search, uint64_t address, uint64_t value)
{
    search->static_array = address - sizeof address;
    return learn_from(search, search->static_array, value);
}

static bool leads_to_static_list(struct layout_search *search, uint64_t address, uint64_t value)
{
    (void)address;
    return value == search->static_array;
}

/* There are 20 MB of them, so they are read in pieces. Returns the first that passes, or 0. */
static inline uint64_t find_variable(struct layout_search *search, variable_test *passes)
{
    for (uint64_t at = search->variables.start; at < search->variables.end; at += sizeof search->words) {
        size_t size = target_read(search->target, at, search->words,
                                  MIN(sizeof search->words, search->variables.end - at));
        for (size_t i = 0; i < size / sizeof at; i++)
            if (passes(search, at + i * sizeof at, search->words[i]))
                return at + i * sizeof at;
    }
    return 0;
}

bool code_layout_learn(struct code_layout *layout, struct target *target, struct range variables)
{
    struct layout_search *search = mem_zalloc(sizeof *search);
    if (!search)
        return false;
    search->target = target;
    search->variables = variables;
    search->layout = layout;
    list_heaps(search);
    uint64_t list = find_variable(search, leads_to_grown_list);
    if (!list && find_variable(search, is_length_of_list))
        list = find_variable(search, leads_to_static_list);
    layout->list = list;
    rangemap_free(&search->heaps);
    mem_free(search);
    return list;
}

/* Follows the references that have changed, up to the object `wanted`. PyPy fills its list from the end. */
static void index_news(struct code_objects *objects, uint64_t wanted)
{
    uint64_t array = target_get(objects->target, uint64_t, objects->layout.list);
    uint64_t length = target_get(objects->target, uint64_t, array + sizeof array);
    uint64_t *now = can_be_length(length) ? mem_alloc(length * sizeof *now) : NULL;
    bool is_read = now && target_read_all(objects->target, array + ARRAY_HEADER, now, length * sizeof *now);
    while (is_read && objects->references.count < length)
        is_read = !vec_push(&objects->references, 0);
    for (size_t i = length; is_read && !hashmap_find(&objects->slots, wanted) && i--;) {
        /* Slots that were never used share one dead reference. */
        if (now[i] == objects->references.items[i] || (i && now[i] == now[i - 1]))
            continue;
        struct heap_object object;
        bool is_alive = follow(objects->target, now[i], &object);
        if (is_alive && (uint32_t)object.words[0] != objects->layout.type)
            continue;
        objects->references.items[i] = now[i];
        if (is_alive)
            hashmap_put(&objects->slots,
                        (struct hashmap_entry){object.words[objects->layout.id], .number = i});
    }
    mem_free(now);
}

static bool read_slot(struct code_objects *objects, uint64_t slot, uint64_t id, struct heap_object *object)
{
    uint64_t array = target_get(objects->target, uint64_t, objects->layout.list);
    return follow(objects->target,
                  target_get(objects->target, uint64_t, array + ARRAY_HEADER + slot * sizeof slot), object) &&
           (uint32_t)object->words[0] == objects->layout.type && object->words[objects->layout.id] == id;
}

bool code_objects_read(struct code_objects *objects, uint64_t id, struct code_object *out)
{
    if (!hashmap_find(&objects->slots, id))
        index_news(objects, id);
    const struct hashmap_entry *slot = hashmap_find(&objects->slots, id);
    struct code_layout *layout = &objects->layout;
    struct heap_object object, after;
    if (!slot || !read_slot(objects, slot->number, id, &object))
        return false;
    out->first_line = layout->line ? (uint32_t)object.words[layout->line] : 0;
    return read_string(objects->target, object.words[layout->name], &layout->string_type, out->name) &&
           read_string(objects->target, object.words[layout->file], &layout->string_type, out->file) &&
           read_slot(objects, slot->number, id, &after) &&
           after.words[layout->name] == object.words[layout->name] &&
           after.words[layout->file] == object.words[layout->file];
}

void code_objects_free(struct code_objects *objects)
{
    vec_free(&objects->references);
    hashmap_free(&objects->slots);
}
