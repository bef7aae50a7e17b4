/* Keeps the file mappings of loaded objects, and indexes an object's symbols when it is
 * first asked about. Going by file offsets, it also knows code that a runtime has mapped a second time. */
#include "capture/native/symbols.h"

#include "capture/native/symbol_index.h"
#include "hash.h"
#include "os/buffered_read.h"
#include "os/loaded.h"

#include <sys/mman.h>

/* An object that is unloaded from the middle of the loader's list is noticed this late at worst. */
#define REFRESH_PERIOD (5 * SECOND)

/* node-tsc calls about 600 different native functions. */
enum { ANSWER_BITS = 11, LONGEST_NAME = 256 };
/* For all indexes together. node's 110,000 symbols take 0.4 MiB. */
enum { INDEX_BUDGET = 1280 << 10 };

struct mapped_object {
    uint64_t device, inode;
    bool indexed, mapped;
    struct symbol_index *index;
    char path[];
};

struct symbol_answer {
    uint64_t address;
    char *name; /* or NULL for none */
};

/* One mapping of an object; `mapping.path` is the object's. */
struct object_segment {
    struct mapping mapping;
    struct mapped_object *object;
};

struct native_symbols {
    struct target *target;
    struct tracker *tracker;
    const struct ring *ring;
    const struct generators *generators;
    size_t budget;
    struct read_buffer buffer;
    struct mapped_objects VEC(struct mapped_object *) objects;
    struct object_segments VEC(struct object_segment) segments; /* in address order */
    struct symbol_answer *answers;
    struct loaded last_loaded;
    uint64_t refreshed;
    bool trusted;
};

static struct mapped_object *object_of(struct native_symbols *host, const struct mapping *mapping)
{
    vec_each (object, &host->objects)
        if ((*object)->inode == mapping->inode && (*object)->device == mapping->device)
            return *object;
    return NULL;
}

/* Generated code may have a file behind it too, but not like this. */
static bool is_object_code(const struct mapping *mapping)
{
    return mapping->inode && !mapping->shared && mapping->prot == (PROT_READ | PROT_EXEC) &&
           mapping->path[0] == '/' && strncmp(mapping->path, "/memfd:", 7) != 0 &&
           strncmp(mapping->path, "/dev/zero", 9) != 0 && strncmp(mapping->path, "/anon_hugepage", 14) != 0;
}

static void note_object(struct native_symbols *host, const struct mapping *mapping)
{
    struct mapped_object *object = object_of(host, mapping);
    if (!object) {
        size_t size = strlen(mapping->path) + 1;
        if (vec_reserve(&host->objects, 1) || !(object = mem_alloc(sizeof *object + size)))
            return;
        *object = (struct mapped_object){.device = mapping->device, .inode = mapping->inode};
        memcpy(object->path, mapping->path, size);
        host->objects.items[host->objects.count++] = object;
    }
    object->mapped = true;
}

/* Returns whether any object was unmapped. */
static bool sweep_objects(struct native_symbols *host)
{
    size_t kept = 0, before = host->objects.count;
    vec_each (object, &host->objects) {
        if ((*object)->mapped) {
            (*object)->mapped = false;
            host->objects.items[kept++] = *object;
        } else {
            symbol_index_close(&host->budget, (*object)->index);
            mem_free(*object);
        }
    }
    host->objects.count = kept;
    return kept < before;
}

static void forget_answers(struct native_symbols *host)
{
    for (size_t i = 0; host->answers && i < 1 << ANSWER_BITS; i++)
        mem_free(host->answers[i].name);
    mem_free(host->answers);
    host->answers = NULL;
}

static void read_mappings(struct native_symbols *host)
{
    for (struct mapping at = {0}; target_find_mapping(host->target, at.range.end, PROT_EXEC, &at);)
        if (is_object_code(&at))
            note_object(host, &at);
    if (sweep_objects(host))
        forget_answers(host);
    host->segments.count = 0;
    for (struct mapping at = {0}; target_find_mapping(host->target, at.range.end, 0, &at);) {
        struct object_segment segment = {at, at.inode ? object_of(host, &at) : NULL};
        segment.mapping.path = segment.object ? segment.object->path : NULL;
        if (segment.object && vec_push(&host->segments, segment))
            break;
    }
}

static void refresh(struct native_symbols *host)
{
    host->trusted = true;
    uint64_t now = target_now(host->target);
    bool changed = host->last_loaded.node ? loaded_changed(&host->last_loaded) : !host->refreshed;
    if (!changed && now < host->refreshed + REFRESH_PERIOD)
        return;
    host->refreshed = now;
    for (host->last_loaded = (struct loaded){.target = host->target}; loaded_next(&host->last_loaded);)
        continue;
    if (!target_refresh_mappings(host->target))
        read_mappings(host);
}

static const struct object_segment *segment_at(struct native_symbols *host, uint64_t address)
{
    if (!host->trusted)
        refresh(host);
    size_t low = 0, high = host->segments.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct object_segment *segment = &host->segments.items[middle];
        if (address < segment->mapping.range.start)
            high = middle;
        else if (address >= segment->mapping.range.end)
            low = middle + 1;
        else
            return segment;
    }
    return NULL;
}

static char *look_up(struct native_symbols *host, const struct object_segment *segment, uint64_t address)
{
    struct mapped_object *object = segment->object;
    if (!object->indexed) {
        object->indexed = true;
        object->index = symbol_index_open(&host->budget, host->target, &segment->mapping);
    }
    char name[LONGEST_NAME];
    if (!object->index || !symbol_index_find(object->index, &segment->mapping, address, name, sizeof name))
        return NULL;
    return mem_copy(name, strlen(name));
}

static const char *symbol_at(void *context, uint64_t address)
{
    struct native_symbols *host = context;
    const struct object_segment *segment = segment_at(host, address);
    if (!segment || !(segment->mapping.prot & PROT_EXEC))
        return NULL;
    /* What a runtime that names its code leaves over is scraps, not worth reading its symbols for. */
    if (host->ring->telling == TELLING_NOW &&
        generators_have_one_in(host->generators, segment->mapping.range))
        return NULL;
    if (!host->answers && !(host->answers = mem_zalloc(sizeof *host->answers << ANSWER_BITS)))
        return NULL;
    struct symbol_answer *answer = &host->answers[hash_bytes(&address, sizeof address) % (1 << ANSWER_BITS)];
    if (answer->address != address) {
        mem_free(answer->name);
        *answer = (struct symbol_answer){address, look_up(host, segment, address)};
    }
    return answer->name;
}

/* Most of what generated code refers to is generated code, of which the tracker has a copy. */
static size_t read_host(void *context, uint64_t address, void *out, size_t size)
{
    struct native_symbols *host = context;
    if (!tracker_has_code(host->tracker, (struct range){address, address + 1}))
        return buffered_read(&host->buffer, host->target, address, out, size);
    tracker_read(host->tracker, (struct range){address, address + size}, out);
    return size;
}

bool symbols_is_native(struct native_symbols *host, uint64_t address)
{
    return segment_at(host, address) != NULL;
}

static bool is_native(void *context, uint64_t address)
{
    return symbols_is_native(context, address);
}

struct surroundings symbols_surroundings(struct native_symbols *host)
{
    return (struct surroundings){host, read_host, symbol_at, is_native};
}

void symbols_doubt(struct native_symbols *host)
{
    host->trusted = false;
}

struct native_symbols *symbols_open(struct target *target, struct tracker *tracker, const struct ring *ring,
                                    const struct generators *generators)
{
    struct native_symbols *host = mem_zalloc(sizeof *host);
    if (!host)
        return NULL;
    host->target = target;
    host->tracker = tracker;
    host->ring = ring;
    host->generators = generators;
    host->budget = INDEX_BUDGET;
    return host;
}

void symbols_close(struct native_symbols *host)
{
    if (!host)
        return;
    sweep_objects(host);
    forget_answers(host);
    vec_free(&host->objects);
    vec_free(&host->segments);
    mem_free(host);
}
