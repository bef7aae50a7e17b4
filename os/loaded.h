/* The loader's list of objects and their dynamic symbols, read as a debugger does. Unlike dlsym it takes no
 * lock, leaves dlerror alone and sees RTLD_LOCAL objects. Safe on any thread, in a hook too. */
#pragma once

#include "os/target.h"

struct loaded {
    uint64_t bias, path, dynamic, next; /* as struct link_map starts */
    uint64_t node;                      /* where that is */
    unsigned position;                  /* 1 for the program itself */
    struct target *target;              /* NULL for this process */
};

/* The head of this process's list, or 0. */
uint64_t loaded_first(void);

/* Steps to the next object, or from one that has only its target to the first. Returns false, with `object`
 * unchanged, after the last. */
bool loaded_next(struct loaded *object);

/* Whether the list no longer ends with `last`, at which loaded_next once stopped. True for a zeroed one. */
bool loaded_changed(const struct loaded *last);

/* Copies the path that the object was opened by. Returns false if it is too long or cannot be read. */
bool loaded_path(const struct loaded *object, char *out, size_t size);

/* A symbol that `object` exports, or its address alone. They are at 0 if there is none. */
struct range loaded_symbol(const struct loaded *object, const char *name);
uint64_t loaded_lookup(const struct loaded *object, const char *name);

/* The same in the first object that exports it, which is stored in `object`. */
uint64_t loaded_find(const char *name, struct loaded *object);
