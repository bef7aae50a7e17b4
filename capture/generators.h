/* The objects that generate code, by the hooks' return addresses, for a process that has more than one. */
#pragma once

#include "capture/watcher/watcher.h"

/* Starts zeroed. */
struct generators {
    struct generator {
        uint64_t caller;
        char library[32]; /* empty if it is not to be told */
    } known[32];
    size_t count;
    bool several;
};

/* Notes the caller of a hook that made memory executable. */
void generators_note(struct generators *generators, struct watcher *watcher, const struct event *event);

/* The library of `caller`, without its version, or NULL if there is no need to tell. */
const char *generators_origin(const struct generators *generators, uint64_t caller);

/* Whether code in `range` has made memory executable. */
bool generators_have_one_in(const struct generators *generators, struct range range);
