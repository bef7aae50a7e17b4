/* A process and its descendants, as they come and go. */
#pragma once

#include "cli/record/outside/interpreters.h"
#include "cli/record/outside/proc.h"
#include "hashmap.h"

/* One program in one process. */
struct family_member {
    uint32_t pid;
    struct task_stat stat; /* when it was found */
    uint64_t found;
    bool follows_exec;     /* the process was a member before */
    struct target *target; /* NULL if we may not read it */
    struct interpreters interpreters;
    struct hashmap threads; /* for the family's owner */
    uint64_t threads_listed;
};

struct family_sink {
    void *context;
    void (*joined)(void *context, struct family_member *member);
    void (*leaving)(void *context, struct family_member *member);
};

struct family {
    uint32_t root;
    struct family_sink sink;
    struct family_members VEC(struct family_member *) members;
    struct hashmap known; /* from each pid of the last search to whether it is a member's */
    bool has_root;
};

/* Finds the processes that have started since the last search, or all at the first. */
void family_search(struct family *family);

/* Lets go of the members that have ended. One that has called exec leaves, and joins anew. */
void family_refresh(struct family *family);

/* All leave. */
void family_free(struct family *family);
