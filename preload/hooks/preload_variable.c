/* Takes our entry out of LD_PRELOAD, and leaves the user's own. */
#include "preload/hooks/preload_variable.h"

#include "os/objects.h"
#include "os/safe_read.h"
#include "os/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "LD_PRELOAD="

static const char *own_path;

static bool note_path(const struct object *object, void *unused)
{
    (void)unused;
    if (object_is_ours(object))
        own_path = object->info->dlpi_name;
    return !own_path;
}

void preload_variable_learn(void)
{
    objects_each(note_path, NULL);
}

static bool is_out_of_reach(void)
{
    long error = own_path ? sys(SYS_faccessat, AT_FDCWD, own_path, R_OK) : 0;
    return error == -EACCES || error == -ENOENT || error == -ENOTDIR;
}

/* `out` has room for all of `entry`. Returns whether any other library is left. */
static bool copy_without_us(const char *entry, char *out)
{
    char *list = stpcpy(out, PREFIX), *end = list;
    for (const char *at = entry + strlen(PREFIX); *at; at += strspn(at, ": ")) {
        size_t size = strcspn(at, ": ");
        if (size && (size != strlen(own_path) || memcmp(at, own_path, size) != 0))
            end = mempcpy(end > list ? stpcpy(end, ":") : end, at, size);
        at += size;
    }
    *end = '\0';
    return end > list;
}

int preload_variable_around(char *const environment[],
                            int (*execute)(char *const environment[], void *context), void *context)
{
    if (!is_out_of_reach() || safe_read_probe((uintptr_t)environment))
        return execute(environment, context);
    size_t count = 0, kept = 0;
    const char *entry = NULL;
    for (; environment[count]; count++)
        if (strncmp(environment[count], PREFIX, strlen(PREFIX)) == 0)
            entry = environment[count];
    if (!entry)
        return execute(environment, context);
    char rest[strlen(entry) + 1], *copy[count + 1];
    for (size_t i = 0; i < count; i++)
        if (environment[i] != entry)
            copy[kept++] = environment[i];
    if (copy_without_us(entry, rest))
        copy[kept++] = rest;
    copy[kept] = NULL;
    return execute(copy, context);
}
