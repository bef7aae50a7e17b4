/* CPython's interpreters and their thread states. Asking it for the current one is not safe in a signal
 * handler, where a thread-local variable of a library may be allocated, so we follow its lists. */
#pragma once

#include "runtimes/python/objects.h"

struct python_threads {
    uint64_t newest_interpreter;    /* an address in _PyRuntime; the main one's follows */
    uint32_t runtime, first_thread; /* offsets in an interpreter */
    uint32_t thread_id;             /* an offset in a thread state */
};

/* What was not found is 0. */
struct python_collector {
    uint64_t garbage;    /* an offset in an interpreter: the state of a collection comes before it */
    bool is_global;      /* before 3.9: `garbage` is an address */
    uint64_t gil_holder; /* the address of the thread state that took the lock last */
};

enum { PYTHON_THREAD_INTERPRETER = 16 }; /* behind the two links */

/* Succeeds only on a thread that has a state. */
bool python_learn_threads(struct walk *walk, const struct python_exports *exports,
                          struct python_threads *threads);

/* The first of this thread's states that `is_running` accepts, or 0. Unless `is_thorough`, it only tries the
 * newest state of each interpreter. */
uint64_t python_find_thread(struct walk *walk, const struct python_exports *exports,
                            const struct python_threads *threads, bool is_thorough,
                            bool (*is_running)(struct walk *walk, const void *context, uint64_t state),
                            const void *context);

bool python_has_subinterpreters(struct walk *walk, const struct python_threads *threads);

struct python_collector python_learn_collector(struct walk *walk, const struct python_exports *exports,
                                               const struct python_objects *objects,
                                               const struct python_threads *threads);

/* Whether the thread of `state`, whose innermost frame is `frame`, is collecting garbage. It may also be in a
 * finalizer that the collector has called. */
bool python_is_collecting(struct walk *walk, const struct python_collector *collector, uint64_t state,
                          uint64_t frame);
