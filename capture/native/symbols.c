/* Keeps the file mappings of loaded objects, from /proc/self/maps, and indexes an object's symbols when it is
 * first asked about. Going by file offsets, it also knows code that a runtime has mapped a second time. */
#include "capture/native/symbols.h"

#include "capture/native/symbol_index.h"
#include "os/buffered_read.h"
#include "os/loaded.h"
#include "os/sys.h"
#include "runtimes/host.h"

#include <sys/mman.h>

/* An object that is unloaded from the middle of the loader's list is noticed this late at worst. */
#define REFRESH_PERIOD (5 * SECOND)

/* node-tsc calls about 600 different native functions. */
enum { ANSWER_BITS = 11, LONGEST_NAME = 256 };

struct object {
    uint64_t device, inode;
    bool indexed, mapped;
    struct symbol_index *index;
    char path[];
};

struct answer {
    uint64_t address;
    char *name; /* or NULL for none */
};

/* One mapping of an object; `mapping.path` is the object's. */
struct segment {
    struct mapping mapping;
    struct object *object;
};

static struct {
    struct objects VEC(struct object *) objects;
    struct segments VEC(struct segment) segments; /* in address order */
    struct answer *answers;
    struct loaded last_loaded;
    uint64_t refreshed;
    bool trusted;
} host;

static struct object *object_of(const struct mapping *mapping)
{
    vec_each (object, &host.objects)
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

static void note_object(const struct mapping *mapping)
{
    struct object *object = object_of(mapping);
    if (!object) {
        size_t size = strlen(mapping->path) + 1;
        if (vec_reserve(&host.objects, 1) || !(object = mem_alloc(sizeof *object + size)))
            return;
        *object = (struct object){.device = mapping->device, .inode = mapping->inode};
        memcpy(object->path, mapping->path, size);
        host.objects.items[host.objects.count++] = object;
    }
    object->mapped = true;
}

/* Returns whether any object was unmapped. */
static bool sweep_objects(void)
{
    size_t kept = 0, before = host.objects.count;
    vec_each (object, &host.objects) {
        if ((*object)->mapped) {
            (*object)->mapped = false;
            host.objects.items[kept++] = *object;
        } else {
            symbol_index_close((*object)->index);
            mem_free(*object);
        }
    }
    host.objects.count = kept;
    return kept < before;
}

static void forget_answers(void)
{
    for (size_t i = 0; host.answers && i < 1 << ANSWER_BITS; i++)
        mem_free(host.answers[i].name);
    mem_free(host.answers);
    host.answers = NULL;
}

static void take_maps(struct maps *maps)
{
    vec_each (mapping, &maps->mappings)
        if (is_object_code(mapping))
            note_object(mapping);
    if (sweep_objects())
        forget_answers();
    host.segments.count = 0;
    vec_each (mapping, &maps->mappings) {
        struct segment segment = {*mapping, mapping->inode ? object_of(mapping) : NULL};
        segment.mapping.path = segment.object ? segment.object->path : NULL;
        if (segment.object && vec_push(&host.segments, segment))
            break;
    }
}

static void refresh(void)
{
    host.trusted = true;
    uint64_t now = sys_now();
    bool changed = host.last_loaded.node ? loaded_changed(&host.last_loaded) : !host.refreshed;
    if (!changed && now < host.refreshed + REFRESH_PERIOD)
        return;
    host.refreshed = now;
    for (host.last_loaded = (struct loaded){0}; loaded_next(&host.last_loaded);)
        continue;
    struct maps maps = {0};
    if (!maps_read(&maps))
        take_maps(&maps);
    maps_free(&maps);
}

static const struct segment *segment_at(uint64_t address)
{
    if (!host.trusted)
        refresh();
    size_t low = 0, high = host.segments.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct segment *segment = &host.segments.items[middle];
        if (address < segment->mapping.range.start)
            high = middle;
        else if (address >= segment->mapping.range.end)
            low = middle + 1;
        else
            return segment;
    }
    return NULL;
}

static char *look_up(const struct segment *segment, uint64_t address)
{
    struct object *object = segment->object;
    if (!object->indexed) {
        object->indexed = true;
        object->index = symbol_index_open(&segment->mapping);
    }
    char name[LONGEST_NAME];
    if (!object->index || !symbol_index_find(object->index, &segment->mapping, address, name, sizeof name))
        return NULL;
    return mem_copy(name, strlen(name));
}

static const char *symbol_at(void *context, uint64_t address)
{
    (void)context;
    const struct segment *segment = segment_at(address);
    if (!segment || !(segment->mapping.prot & PROT_EXEC))
        return NULL;
    /* What a runtime that names its code leaves over is scraps, not worth reading its symbols for. */
    if (names_telling() == TELLING_NOW && names_have_maker_in(segment->mapping.range))
        return NULL;
    if (!host.answers && !(host.answers = mem_zalloc(sizeof *host.answers << ANSWER_BITS)))
        return NULL;
    struct answer *answer = &host.answers[hash_address(address, ANSWER_BITS)];
    if (answer->address != address) {
        mem_free(answer->name);
        *answer = (struct answer){address, look_up(segment, address)};
    }
    return answer->name;
}

/* Most of what generated code refers to is generated code, of which the tracker has a copy. */
static size_t read_host(void *tracker, uint64_t address, void *out, size_t size)
{
    if (!tracker_has_code(tracker, (struct range){address, address + 1}))
        return buffered_read(address, out, size);
    tracker_read(tracker, (struct range){address, address + size}, out);
    return size;
}

bool symbols_is_native(uint64_t address)
{
    return segment_at(address) != NULL;
}

static bool is_native(void *context, uint64_t address)
{
    (void)context;
    return symbols_is_native(address);
}

struct surroundings symbols_surroundings(struct tracker *tracker)
{
    return (struct surroundings){tracker, read_host, symbol_at, is_native};
}

void symbols_doubt(void)
{
    host.trusted = false;
}
