/* Lines of "start-end perms offset major:minor inode path". */
#include "os/maps.h"

#include "os/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Reads a number, and steps over the separator behind it. */
static uint64_t take_number(char **at, int base)
{
    uint64_t number = strtoull(*at, at, base);
    *at += **at != '\0';
    return number;
}

static bool parse_line(char *at, struct mapping *mapping)
{
    mapping->range.start = take_number(&at, 16);
    mapping->range.end = take_number(&at, 16);
    if (strnlen(at, 5) < 5)
        return false;
    mapping->prot =
        (at[0] == 'r' ? PROT_READ : 0) | (at[1] == 'w' ? PROT_WRITE : 0) | (at[2] == 'x' ? PROT_EXEC : 0);
    mapping->shared = at[3] == 's';
    at += 5;
    mapping->offset = take_number(&at, 16);
    mapping->device = take_number(&at, 16) << 32;
    mapping->device |= take_number(&at, 16);
    mapping->inode = take_number(&at, 10);
    mapping->path = at + strspn(at, " ");
    return mapping->range.start < mapping->range.end;
}

int maps_read_file(struct maps *maps, struct file *file)
{
    maps->mappings.count = maps->text.count = 0;
    int error = file ? file_read_all(file, &maps->text) : -ENOENT;
    if (error)
        return error;
    uint64_t reached = 0;
    for (char *line = (char *)maps->text.items, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        struct mapping mapping;
        /* A mapping that changes between two reads can be listed twice. */
        if (!parse_line(line, &mapping) || mapping.range.end <= reached)
            continue;
        if (mapping.range.start < reached) {
            mapping.offset += mapping.inode ? reached - mapping.range.start : 0;
            mapping.range.start = reached;
        }
        reached = mapping.range.end;
        if (vec_push(&maps->mappings, mapping))
            return -ENOMEM;
    }
    return 0;
}

void maps_free(struct maps *maps)
{
    vec_free(&maps->mappings);
    vec_free(&maps->text);
}

static int read_path(struct maps *maps, const char *path)
{
    struct file *file;
    int error = file_open(&file, path, O_RDONLY) ?: maps_read_file(maps, file);
    file_close(file);
    return error;
}

int maps_read(struct maps *maps)
{
    /* It is empty once the main thread has ended. It comes first because emulators know only that name. */
    int error = read_path(maps, "/proc/self/maps");
    return error || !maps->mappings.count ? read_path(maps, "/proc/thread-self/maps") : 0;
}

bool maps_find(const struct maps *maps, uint64_t address, int prot, struct mapping *mapping)
{
    const struct mappings *all = &maps->mappings;
    size_t at = 0;
    for (size_t high = all->count; at < high;) {
        size_t middle = (at + high) / 2;
        if (all->items[middle].range.end > address)
            high = middle;
        else
            at = middle + 1;
    }
    while (at < all->count && (all->items[at].prot & prot) != prot)
        at++;
    if (at < all->count)
        *mapping = all->items[at];
    return at < all->count;
}
