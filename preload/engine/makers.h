/* Which library made a function, in a process where more than one generates code. */
#pragma once

#include "capture/watcher/watcher.h"

/* Starts zeroed. */
struct makers {
    struct maker {
        uint64_t caller;
        char library[32]; /* empty if it is not to be told */
    } known[32];
    size_t count;
    bool several;
};

/* Notes the return address of a hook that made memory executable. */
void makers_note(struct makers *makers, struct watcher *watcher, uint64_t caller);

/* The library of `caller`, without its version, or NULL if there is no need to tell. */
const char *makers_origin(const struct makers *makers, uint64_t caller);
