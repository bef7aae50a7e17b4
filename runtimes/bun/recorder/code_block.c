#include "runtimes/bun/recorder/code_block.h"

#include "hash.h"
#include "runtimes/code_unit.h"

enum {
    /* How far each object is searched. Bun 1.3 needs about half. */
    OBJECT_WORDS = 24,
    FUNCTION_WORDS = 4,
    MOST_ATTEMPTS = 64,
    HAS_RARE_DATA = 1, /* in a function's pointer to its executable */
    IS_LATIN1 = 4,     /* in a string's flags */
};

struct string_impl {
    uint32_t references, length;
    uint64_t characters;
    uint32_t flags;
};

struct jsc_object {
    uint64_t words[OBJECT_WORDS];
};

static bool read_object(struct target *target, uint64_t address, struct jsc_object *object)
{
    *object = (struct jsc_object){0};
    return address > UINT16_MAX && address >> 47 == 0 && address % sizeof address == 0 &&
           target_read(target, address, object, sizeof *object);
}

static bool read_string(struct target *target, uint64_t address, char out[JSC_NAME_SIZE])
{
    struct string_impl string;
    union {
        uint8_t narrow[JSC_NAME_SIZE / 3];
        uint16_t wide[JSC_NAME_SIZE / 3];
    } units;
    if (address <= UINT16_MAX || !target_read_all(target, address, &string, sizeof string) ||
        !string.references || string.length >= COUNT_OF(units.wide) ||
        !target_read_all(target, string.characters, &units,
                         (size_t)string.length << !(string.flags & IS_LATIN1)))
        return false;
    for (size_t i = 0; i < string.length; i++)
        out = put_code_unit(out, string.flags & IS_LATIN1 ? units.narrow[i] : units.wide[i]);
    *out = '\0';
    return true;
}

static bool holds_word(const struct jsc_object *object, size_t count, uint64_t wanted)
{
    for (size_t i = 0; i < count; i++)
        if (object->words[i] == wanted)
            return true;
    return false;
}

/* Either object may have been freed since the sample, but then they no longer agree. */
static bool runs(struct target *target, uint64_t callee, uint64_t executable)
{
    struct jsc_object function, rare_data;
    if (!executable || !read_object(target, callee, &function))
        return false;
    uint64_t last = function.words[FUNCTION_WORDS - 1];
    return last == executable ||
           (last & HAS_RARE_DATA && read_object(target, last - HAS_RARE_DATA, &rare_data) &&
            holds_word(&rare_data, OBJECT_WORDS / 2, executable));
}

static bool follow(struct jsc_path path, struct target *target, struct jsc_frame frame,
                   char name[JSC_NAME_SIZE])
{
    uint64_t executable = target_get(target, uint64_t, frame.code_block + path.executable);
    if (!runs(target, frame.callee, executable))
        return false;
    uint64_t unlinked = target_get(target, uint64_t, executable + path.unlinked);
    uint64_t string;
    *name = '\0';
    return unlinked && target_read_all(target, unlinked + path.name, &string, sizeof string) &&
           (!string || read_string(target, string, name));
}

static void find_paths(struct jsc_layout *layout, struct target *target, struct jsc_frame frame,
                       struct text name)
{
    struct jsc_object block, executable, unlinked;
    char found[JSC_NAME_SIZE];
    if (!read_object(target, frame.code_block, &block))
        return;
    for (size_t a = 0; a < OBJECT_WORDS; a++) {
        if (!runs(target, frame.callee, block.words[a]) || !read_object(target, block.words[a], &executable))
            continue;
        for (size_t b = 0; b < OBJECT_WORDS; b++) {
            read_object(target, executable.words[b], &unlinked);
            for (size_t c = 0; c < OBJECT_WORDS && layout->count < MOST_NAME_PATHS; c++)
                if (read_string(target, unlinked.words[c], found) && text_spells(name, found))
                    layout->paths[layout->count++] =
                        (struct jsc_path){a * sizeof(uint64_t), b * sizeof(uint64_t), c * sizeof(uint64_t)};
        }
    }
}

/* The name that was declared, if any, comes just before the one that the function goes by. A path beyond them
 * ends in a neighbour's name. */
static struct jsc_path choose(const struct jsc_layout *layout)
{
    const struct jsc_path *paths = layout->paths;
    return paths[layout->count > 1 && paths[1].unlinked == paths[0].unlinked &&
                 paths[1].name == paths[0].name + sizeof(uint64_t)];
}

void jsc_layout_learn(struct jsc_layout *layout, struct target *target, struct jsc_frame frame,
                      struct text name)
{
    uint64_t hash = hash_bytes(name.at, name.size);
    if (layout->is_learned || !name.size || (layout->count && hash == layout->first_name) ||
        layout->attempts++ >= MOST_ATTEMPTS)
        return;
    size_t kept = 0;
    char found[JSC_NAME_SIZE];
    for (size_t i = 0; i < layout->count; i++)
        if (follow(layout->paths[i], target, frame, found) && text_spells(name, found))
            layout->paths[kept++] = layout->paths[i];
    layout->count = kept;
    layout->is_learned = kept;
    layout->first_name = hash;
    if (!kept)
        find_paths(layout, target, frame, name);
}

bool jsc_function_name(const struct jsc_layout *layout, struct target *target, struct jsc_frame frame,
                       char name[JSC_NAME_SIZE])
{
    return layout->is_learned && follow(choose(layout), target, frame, name);
}
