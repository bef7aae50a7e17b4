/* The files that a recording's processes mapped, and their functions: from the recording once it is finished,
 * and until then from this machine. */
#pragma once

#include "cli/recording/reader.h"
#include "cli/symbols/overloads.h"

struct native_object {
    char *path;
    uint32_t number; /* that the recorder gave to its contents, or 0 */
    bool loaded, is_elf;
    uint64_t since; /* a mapping from before this time held another file of that name */
    struct routines routines;
    struct overloads overloads;
    struct elf_file *file;
};

struct native_objects {
    const struct recording *recording;
    struct intern keys;
    struct object_list VEC(struct native_object *) list;
};

void objects_open(struct native_objects *objects, const struct recording *recording);
void objects_close(struct native_objects *objects);

/* The one that a mapping or an object event means. Reads no file. Returns NULL for memory that no file backs.
 */
struct native_object *objects_get(struct native_objects *objects, const struct recording_event *event);

/* Reads the object's functions, unless that is done. */
void objects_load(const struct native_objects *objects, struct native_object *object);

/* The function at this offset in the file, or NULL. */
struct routine *object_routine(const struct native_object *object, uint64_t offset);

/* Appends a recording's `symbols` file: the functions that were met, an overload of each that has
 * one, and the code of those sampled. */
void objects_store(const struct native_objects *objects, struct bytes *out);
