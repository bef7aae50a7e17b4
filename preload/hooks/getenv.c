/* The getenv hook. A runtime that has a switch for its names reads it here, so we can turn it on for that
 * runtime alone, and neither the program's environment nor its children's changes. */
#include "os/next.h"
#include "preload/walk/walk.h"
#include "runtimes/host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

DECLARE_NEXT(getenv);

char *variable_of_user(const char *name)
{
    __typeof__(&getenv) next = NEXT_IF_KNOWN(getenv);
    if (next)
        return next(name);
    /* Allocators and sanitizers ask before our constructor has run, when dlsym would call them back. */
    size_t size = strlen(name);
    for (char **entry = environ; size && entry && *entry; entry++)
        if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=')
            return *entry + size + 1;
    return NULL;
}

HOOK char *getenv(const char *name)
{
    walk_catch_up();
    char *value = variable_of_user(name);
    int saved = errno;
    char *answer = (char *)names_answer(name, value);
    errno = saved;
    return answer ?: value;
}
