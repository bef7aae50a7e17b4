/* The names that the lines of source files define, for runtimes whose functions lack them. */
#include "hash.h"
#include "intern.h"
#include "runtimes/walk_namer.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct named_source {
    uint64_t version;     /* of the file, when it was last read */
    struct hashmap names; /* from a line to its name's number */
};

static struct hashmap sources; /* by the path's hash */
static struct intern names;

static uint64_t version_of(const struct stat *status)
{
    return walk_mix(walk_mix(status->st_mtim.tv_sec, status->st_mtim.tv_nsec), status->st_size);
}

/* A program may still run what the file had before, so a later version only takes names away. */
static void read_names(struct named_source *source, const char *path, line_namer *name_line)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (!file && descriptor >= 0)
        close(descriptor);
    struct hashmap found = {0};
    char *line = NULL, name[WALK_TEXT_SIZE];
    size_t room = 0;
    for (uint64_t number = 1; file && getline(&line, &room, file) > 0; number++) {
        uint32_t id = name_line(line, number, name) ? intern_put(&names, name, strlen(name)) : NO_ID;
        const struct hashmap_entry *before = hashmap_find(&source->names, number);
        if (id != NO_ID && (!source->version || (before && before->number == id)))
            hashmap_put(&found, (struct hashmap_entry){.key = number, .number = id});
    }
    free(line);
    if (file)
        fclose(file);
    hashmap_free(&source->names);
    source->names = found;
}

/* The file as the host sees it, or as we do once the host has gone. */
static const struct named_source *source_of(struct recorded_process *process, const char *file,
                                            line_namer *name_line)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%u/root", process_pid(process));
    size_t root = access(path, X_OK) ? 0 : strlen(path);
    snprintf(path + root, sizeof path - root, "%s", file);

    struct hashmap_entry *entry = hashmap_add(&sources, hash_bytes(file, strlen(file)));
    struct named_source *source =
        entry ? entry->pointer ?: (entry->pointer = mem_zalloc(sizeof *source)) : NULL;
    if (source && !stat(path, &status) && S_ISREG(status.st_mode) && source->version != version_of(&status)) {
        read_names(source, path, name_line);
        source->version = version_of(&status);
    }
    return source;
}

const char *source_name_at(struct recorded_process *process, const struct source_function *function,
                           line_namer *name_line)
{
    if (!function->file || function->file[0] != '/')
        return NULL;
    const struct named_source *source = source_of(process, function->file, name_line);
    const struct hashmap_entry *name = source ? hashmap_find(&source->names, function->first_line) : NULL;
    return name ? intern_key(&names, name->number, NULL) : NULL;
}
