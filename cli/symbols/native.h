/* The files that a recording's processes mapped, and their functions: from the recording once it is finished,
 * and until then from this machine. */
#pragma once

#include "cli/recording/reader.h"
#include "cli/symbols/routine.h"

struct object {
    char *path;
    bool loaded, is_elf;
    uint64_t since; /* a mapping from before this time held another file of that name */
    struct routines routines;
    struct elf_file *file;
};

struct objects {
    const struct recording *recording;
    struct intern paths;
    struct object_list VEC(struct object *) list;
};

void objects_open(struct objects *objects, const struct recording *recording);
void objects_close(struct objects *objects);

/* Reads no file. Returns NULL for memory that no file backs. */
struct object *objects_get(struct objects *objects, const char *path);

/* Reads the object's functions, unless that is done. */
void objects_load(const struct objects *objects, struct object *object);

/* The function at this offset in the file, or NULL. */
struct routine *object_routine(const struct object *object, uint64_t offset);

/* Appends a recording's `symbols` file: the functions that were met, and the code of those sampled. */
void objects_store(const struct objects *objects, struct bytes *out);
