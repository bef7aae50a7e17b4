/* Finds the interpreters in another process, and runs their walkers on its threads while those stand still.
 */
#pragma once

#include "cli/record/outside/block_cache.h"
#include "os/loaded.h"
#include "runtimes/walk_report.h"

enum { MOST_INTERPRETERS_IN_PROCESS = 3 };

struct found_interpreter {
    const struct walker *walker;
    void *state;
    struct walk_runtime runtime;
    size_t tls_module, tls_size;
};

/* Set `target` and `is_beside_host`; zero the rest. */
struct interpreters {
    struct target *target;
    bool is_beside_host; /* the process walks its running threads itself */
    struct loaded last;  /* of the objects that were searched */
    size_t tls_modules;
    struct found_interpreter found[MOST_INTERPRETERS_IN_PROCESS];
    size_t count;
    struct walk_names *names;
    uint64_t names_since;
};

/* Searches the objects that were loaded since the last call. With none, that is one read. */
void interpreters_refresh(struct interpreters *interpreters);
void interpreters_free(struct interpreters *interpreters);

/* What walkers know of one thread. It starts zeroed. */
struct walked_thread {
    uint64_t self; /* its pthread_self(), or 0 */
    uint64_t memos[MOST_INTERPRETERS_IN_PROCESS][WALK_MEMO_WORDS];
    struct usual_blocks usual;
};

/* The pthread_self() of a thread under glibc, or 0. */
uint64_t thread_find_self(uint32_t tid);

/* As walk_sample does in a host. `out` has SAMPLE_WALK_SIZE bytes. One thread at a time may call it. */
size_t interpreters_walk(struct interpreters *interpreters, struct walked_thread *thread,
                         const uint64_t *registers, struct range stack, uint8_t *out);

/* What the last walk wrote will not reach the splicer. */
void interpreters_drop_walk(struct interpreters *interpreters);
