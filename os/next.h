/* What every interposed function is made of. Hooks may run in a signal handler on a small stack, under
 * the host's malloc lock or before our constructor: no malloc, stdio, cancellation point or blocking
 * lock, and errno is the host's. */
#pragma once

#include "basics.h"

/* Marks a definition that the library exports. */
#define HOOK __attribute__((visibility("default")))

/* In a hook's own body: where it was called from. */
#define HOOK_CALLER ((uintptr_t)__builtin_return_address(0))

/* Thread-local storage that needs no call to reach. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* The definition that ours hides, looked up once by the constructor. */
struct next {
    const char *name;
    void *_Atomic function;
};

#define DECLARE_NEXT(symbol)                                                                                 \
    __attribute__((used, section("jitspy_next"), aligned(16))) static struct next next_##symbol = {          \
        .name = #symbol}

/* The first definition in an object loaded after us, or NULL; it need not be of a function that we hook.
 * One that the constructor did not find is looked for again, under a lock of the loader's. */
#define NEXT(symbol) ((__typeof__(&(symbol)))((void *)next_##symbol.function ?: next_resolve(&next_##symbol)))

/* The same, with no search. */
#define NEXT_IF_KNOWN(symbol) ((__typeof__(&(symbol)))next_##symbol.function)

void *next_resolve(struct next *next);
void next_resolve_all(void);
