/* Native objects, and the file in which their symbols travel. */
#include "cli/symbols/native.h"

#include "cli/symbols/elf.h"
#include "cli/terminal.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Larger "functions" are whole sections under one symbol, which nobody reads as a listing. */
enum { STORED_CODE_LIMIT = 1 << 20 };

struct native_object *objects_get(struct native_objects *objects, const struct recording_event *event)
{
    struct event_body body = event_body(event);
    uint32_t number = 0;
    if (body.rest_size >= sizeof number)
        memcpy(&number, body.rest, sizeof number);
    if (!number && !mapping_has_file(body.text))
        return NULL;
    char *key = format_text("%u %s", number, body.text);
    uint32_t id = intern_text(&objects->keys, key);
    free(key);
    if (id == objects->list.count) {
        struct native_object *object = zeroed(1, sizeof *object);
        object->path = format_text("%s", body.text);
        object->number = number;
        must(vec_push(&objects->list, object));
    }
    return objects->list.items[id];
}

static void add_stored_symbol(struct native_object *object, struct event_body body)
{
    uint64_t offset = body.words[0], size = body.words[2];
    struct routines *routines = &object->routines;
    if (routines->count && offset <= routines->items[routines->count - 1].offset)
        return;
    struct code code = {body.words[1], size && size <= body.rest_size ? body.rest : NULL, size};
    must(vec_push(routines, (struct routine){code, body.text, .offset = offset, .function = NO_ID}));
}

void objects_open(struct native_objects *objects, const struct recording *recording)
{
    *objects = (struct native_objects){.recording = recording};
    struct native_object *object = NULL;
    size_t offset = 0, size = recording->symbols.size;
    for (const struct recording_event *event;
         (event = event_next(recording->symbols.bytes, size, &offset));) {
        if (event->kind == EVENT_SYMBOL && object)
            add_stored_symbol(object, event_body(event));
        if (event->kind == EVENT_OBJECT && (object = objects_get(objects, event))) {
            object->loaded = object->is_elf = true;
            object->since = event->time;
        }
    }
    if (offset < size)
        say("%s/" RECORDING_SYMBOLS
            " is truncated or damaged at byte %zu of %zu; some native code has no names",
            recording->path, offset, size);
}

void objects_close(struct native_objects *objects)
{
    vec_each (object, &objects->list) {
        routines_free(&(*object)->routines);
        overloads_free(&(*object)->overloads);
        elf_file_close((*object)->file);
        free((*object)->path);
        free(*object);
    }
    vec_free(&objects->list);
    intern_free(&objects->keys);
}

/* On the events' clock, or 0 if that was before the recording. Copying or renaming keeps the time of
 * modification, so we go by that of the last change of any kind. */
static uint64_t last_written(const struct recording *recording, const struct stat *status)
{
    uint64_t date = nanoseconds(status->st_ctim);
    return date > recording->date ? recording->start + (date - recording->date) : 0;
}

void objects_load(const struct native_objects *objects, struct native_object *object)
{
    const struct recording *recording = objects->recording;
    if (object->loaded || recording->finished || !recording->made_here)
        return;
    object->loaded = true;
    struct stat status;
    int descriptor = -1;
    if (recording->open_file) {
        descriptor = recording->open_file(object->number);
    } else if (object->path[0] != '/') {
        descriptor = vdso_open();
    } else if (stat(object->path, &status) == 0 && S_ISREG(status.st_mode)) {
        object->since = last_written(recording, &status);
        descriptor = open(object->path, O_RDONLY | O_CLOEXEC);
    }
    if (descriptor >= 0)
        object->file = elf_file_open(descriptor, object->path, &object->routines);
    object->is_elf = object->file != NULL;
}

struct routine *object_routine(const struct native_object *object, uint64_t offset)
{
    size_t low = 0, high = object->routines.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (object->routines.items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    struct routine *routine = low ? &object->routines.items[low - 1] : NULL;
    return routine && offset - routine->offset < routine->code.size ? routine : NULL;
}

static void store_symbol(const struct routine *routine, struct bytes *out)
{
    uint64_t words[] = {routine->offset, routine->code.address, routine->code.size};
    bool with_code = routine->sampled && routine->code.size <= STORED_CODE_LIMIT;
    event_put(out, (struct recording_event){.kind = EVENT_SYMBOL},
              (struct event_body){words, COUNT_OF(words), routine->name, routine->code.bytes,
                                  with_code ? routine->code.size : 0});
}

/* With an overload in the recording, a function has the same name whichever of them were sampled. */
static void store_symbols(struct native_object *object, struct bytes *out)
{
    const struct routines *all = &object->routines;
    bool *is_overload = zeroed(all->count + 1, sizeof *is_overload);
    vec_each (routine, all) {
        const struct routine *other =
            routine->function != NO_ID ? overloads_find(&object->overloads, all, routine) : NULL;
        if (other)
            is_overload[other - all->items] = true;
    }
    vec_each (routine, all)
        if (routine->function != NO_ID || is_overload[routine - all->items])
            store_symbol(routine, out);
    free(is_overload);
}

void objects_store(const struct native_objects *objects, struct bytes *out)
{
    vec_each (entry, &objects->list) {
        struct native_object *object = *entry;
        if (!object->is_elf)
            continue;
        event_put(out, (struct recording_event){.kind = EVENT_OBJECT, .time = object->since},
                  (struct event_body){.text = object->path,
                                      .rest = (const uint8_t *)&object->number,
                                      .rest_size = sizeof object->number});
        store_symbols(object, out);
    }
}
