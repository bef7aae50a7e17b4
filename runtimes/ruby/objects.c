/* Flags, strings and arrays are as the public headers have them. The ways to names are private, so we search
 * for those that lead to names we know: "Array" for its class, and "+" for the symbol of that number. */
#include "runtimes/ruby/objects.h"

enum {
    TYPE_MASK = 0x1f,
    IS_FROZEN = 1 << 11,
    STRING_IS_OUTSIDE = 1 << 13,
    ARRAY_IS_EMBEDDED = 1 << 13,
    /* Strings with their text at OLD_EMBEDDED_TEXT have its length in their flags. */
    OLD_EMBEDDED_TEXT = 16,
    OLD_LENGTH_SHIFT = 14,
    OLD_LENGTH_MASK = 31,
    EMBEDDED_TEXT = 24,
    ARRAY_LENGTH_SHIFT = 15,
    ARRAY_LENGTH_MASK = 127,
    OBJECT_CLASS = 8,
    LONGEST_STRING = 1 << 16,

    CLASS_SIZE = 256,
    CLASS_EXTENSION_SIZE = 32,
    MOST_CLASS_VARIABLES = 64,

    /* An operator's id is its serial number. Other ids have their kind below it. */
    FIRST_SHIFTED_ID = 1024,
    ID_KIND_BITS = 4,
    CHUNK_SYMBOLS = 512,
    CHUNK_SIZE = 48,
    SYMBOL_SIZE = 16,
    FEWEST_SYMBOLS = 1000,
    MOST_SYMBOLS = 1 << 26,
};

/* st_table, from the public st.h, and its entry. */
struct ruby_table {
    uint64_t sizes, type, count, bins, start, bound, entries;
};
struct ruby_table_entry {
    uint64_t hash, key, value;
};

int ruby_type_of(struct walk *walk, uint64_t value)
{
    return walk_is_pointer(value) ? (int)(walk_word(walk, value) & TYPE_MASK) : 0;
}

bool ruby_find_text(struct walk *walk, const struct ruby_objects *objects, uint64_t value, struct range *text)
{
    struct {
        uint64_t flags, class, length, pointer;
    } string;
    if (!walk_is_pointer(value) || !walk_read(walk, value, &string, sizeof string) ||
        (string.flags & TYPE_MASK) != RUBY_STRING)
        return false;
    if (!(string.flags & STRING_IS_OUTSIDE)) {
        string.pointer = value + objects->embedded_text;
        if (objects->embedded_text == OLD_EMBEDDED_TEXT)
            string.length = string.flags >> OLD_LENGTH_SHIFT & OLD_LENGTH_MASK;
    }
    *text = (struct range){string.pointer, string.pointer + string.length};
    return string.length < LONGEST_STRING;
}

uint64_t ruby_element(struct walk *walk, uint64_t array, uint64_t index)
{
    struct {
        uint64_t flags, class, length, capacity, pointer;
    } header;
    if (!walk_is_pointer(array) || !walk_read(walk, array, &header, sizeof header) ||
        (header.flags & TYPE_MASK) != RUBY_ARRAY)
        return 0;
    if (header.flags & ARRAY_IS_EMBEDDED) {
        header.pointer = array + offsetof(__typeof__(header), length);
        header.length = header.flags >> ARRAY_LENGTH_SHIFT & ARRAY_LENGTH_MASK;
    }
    return index < header.length ? walk_word(walk, header.pointer + index * sizeof array) : 0;
}

static bool text_equals(struct walk *walk, struct range text, const char *wanted)
{
    char found[16];
    size_t size = strlen(wanted);
    return range_size(text) == size && walk_read(walk, text.start, found, size) &&
           memcmp(found, wanted, size) == 0;
}

static bool read_table_entry(struct walk *walk, const struct ruby_path *path, uint64_t class, size_t index,
                             struct ruby_table_entry *entry)
{
    struct ruby_table table;
    uint64_t extension = walk_word(walk, class + path->first);
    uint64_t address = walk_is_pointer(extension) ? walk_word(walk, extension + path->second) : 0;
    return walk_is_pointer(address) && walk_read(walk, address, &table, sizeof table) &&
           table.count <= table.bound && index < MIN(table.bound, (uint64_t)MOST_CLASS_VARIABLES) &&
           walk_read(walk, table.entries + index * sizeof *entry, entry, sizeof *entry);
}

static uint64_t follow_path(struct walk *walk, const struct ruby_path *path, uint64_t class)
{
    struct ruby_table_entry entry;
    for (size_t i = 0; path->kind == RUBY_IN_TABLE && read_table_entry(walk, path, class, i, &entry); i++)
        if (entry.key == path->key)
            return entry.value;
    if (path->kind != RUBY_IN_CLASS && path->kind != RUBY_IN_ARRAY)
        return 0;
    uint64_t value = walk_word(walk, class + path->first);
    return path->kind == RUBY_IN_CLASS ? value : walk_is_pointer(value) ? walk_word(walk, value) : 0;
}

/* Whether `path` leads from each known class to its name, or from its singleton class back to it. */
static bool is_path(struct walk *walk, const struct ruby_exports *exports, const struct ruby_objects *objects,
                    const struct ruby_path *path)
{
    for (size_t i = 0; i < COUNT_OF(exports->classes); i++) {
        uint64_t class = walk_word(walk, exports->classes[i].variable);
        struct range text;
        if (path == &objects->attached
                ? !class || follow_path(walk, path, walk_word(walk, class + OBJECT_CLASS)) != class
                : !ruby_find_text(walk, objects, follow_path(walk, path, class), &text) ||
                      !text_equals(walk, text, exports->classes[i].name))
            return false;
    }
    return true;
}

/* `path` is a member of `objects`, and starts from `class` for the first known class. */
static bool learn_path(struct walk *walk, const struct ruby_exports *exports,
                       const struct ruby_objects *objects, struct ruby_path *path, uint64_t class)
{
    for (int kind = RUBY_IN_CLASS; kind <= RUBY_IN_ARRAY; kind++)
        for (*path = (struct ruby_path){.kind = kind}; path->first < CLASS_SIZE; path->first += 8)
            if (is_path(walk, exports, objects, path))
                return true;
    struct ruby_table_entry entry;
    for (*path = (struct ruby_path){.kind = RUBY_IN_TABLE}; path->first < 40; path->first += 8)
        for (path->second = 0; path->second < CLASS_EXTENSION_SIZE; path->second += 8)
            for (size_t i = 0; i < 4 && read_table_entry(walk, path, class, i, &entry); i++) {
                path->key = entry.key;
                if (is_path(walk, exports, objects, path))
                    return true;
            }
    *path = (struct ruby_path){0};
    return false;
}

bool ruby_find_symbol(struct walk *walk, const struct ruby_objects *objects,
                      const struct ruby_symbols *symbols, uint64_t id, struct range *text)
{
    uint64_t serial = id < FIRST_SHIFTED_ID ? id : id >> ID_KIND_BITS;
    uint64_t chunk = ruby_element(walk, walk_word(walk, symbols->variable), serial / CHUNK_SYMBOLS);
    uint64_t entries = walk_is_pointer(chunk) ? walk_word(walk, chunk + symbols->entries) : 0;
    return walk_is_pointer(entries) &&
           ruby_find_text(walk, objects,
                          walk_word(walk, entries + symbols->name + serial % CHUNK_SYMBOLS * SYMBOL_SIZE),
                          text);
}

static bool has_operator(struct walk *walk, const struct ruby_objects *objects,
                         const struct ruby_symbols *symbols, const char *name)
{
    struct range text;
    return ruby_find_symbol(walk, objects, symbols, *name, &text) && text_equals(walk, text, name);
}

/* The array is a static variable, a few words behind the count of symbols. */
bool ruby_learn_symbols(struct walk *walk, const struct ruby_exports *exports,
                        const struct ruby_objects *objects, struct ruby_symbols *symbols)
{
    struct walk_words words = walk_words(walk, align_up(exports->data.start, 8), range_size(exports->data));
    for (uint64_t count_at = 0; walk_next_word(&words);) {
        if (words.value >= FEWEST_SYMBOLS && words.value < MOST_SYMBOLS)
            count_at = words.address;
        if (words.address - count_at > 3 * sizeof count_at || !ruby_element(walk, words.value, 0))
            continue;
        symbols->variable = words.address;
        for (symbols->entries = 16; symbols->entries < CHUNK_SIZE; symbols->entries += 8)
            for (symbols->name = 0; symbols->name < 2 * SYMBOL_SIZE; symbols->name += 8)
                if (has_operator(walk, objects, symbols, "+") && has_operator(walk, objects, symbols, "-"))
                    return true;
    }
    return false;
}

void ruby_learn_objects(struct walk *walk, const struct ruby_exports *exports, struct ruby_objects *objects)
{
    uint64_t class = walk_word(walk, exports->classes[0].variable);
    *objects = (struct ruby_objects){.embedded_text = OLD_EMBEDDED_TEXT};
    if (!learn_path(walk, exports, objects, &objects->class_name, class)) {
        objects->embedded_text = EMBEDDED_TEXT;
        learn_path(walk, exports, objects, &objects->class_name, class);
    }
    learn_path(walk, exports, objects, &objects->attached, walk_word(walk, class + OBJECT_CLASS));
}

/* A class with no name may have something else in the place of one. */
static bool append_class(struct walk *walk, const struct ruby_objects *objects, uint64_t class, char *out)
{
    int type = ruby_type_of(walk, class);
    uint64_t name =
        type == RUBY_CLASS || type == RUBY_MODULE ? follow_path(walk, &objects->class_name, class) : 0;
    struct range text;
    if (!ruby_find_text(walk, objects, name, &text) || !(walk_word(walk, name) & IS_FROZEN))
        return false;
    uint8_t first = walk_get(walk, uint8_t, text.start);
    return ((first >= 'A' && first <= 'Z') || first >= 0x80) &&
           walk_append(walk, out, text.start, range_size(text));
}

void ruby_append_owner(struct walk *walk, const struct ruby_objects *objects, uint64_t owner, char *out)
{
    uint64_t attached = follow_path(walk, &objects->attached, owner);
    if (walk_is_pointer(attached) && walk_word(walk, attached + OBJECT_CLASS) == owner) {
        if (append_class(walk, objects, attached, out))
            walk_append_text(out, ".");
    } else if (append_class(walk, objects, owner, out)) {
        walk_append_text(out, "#");
    }
}
