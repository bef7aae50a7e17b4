/* What the hosts share. A host prints whatever it can observe, for comparing with its bare run. */
#pragma once

#include "tests/support/scenario.h"
#include "tests/support/toy.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* Prints a call, whether it failed, and errno, which even a call that succeeds must leave as libc does. */
#define SHOW(call)                                                                                           \
    do {                                                                                                     \
        errno = EDOM;                                                                                        \
        bool failed = (long)(call) == -1;                                                                    \
        say("%s: %s, errno %d", #call, failed ? "failed" : "done", errno);                                   \
    } while (0)

/* Ends a scenario that this kernel or user cannot play. The test is then skipped by name. */
static inline void host_needs(bool condition, const char *what)
{
    if (!condition) {
        say("needs %s", what);
        exit(0);
    }
}

/* Compiles into a new RWX area, and lingers so that the worker is at work. Returns the area. */
static inline uint8_t *host_begin(void)
{
    uint8_t *area = toy_map(MIB, RWX);
    toy_run(toy_write(area, 1), 5);
    toy_sleep(30);
    return area;
}

/* Compiles more: into that area with no system call, and into a new one. */
static inline void host_go_on(uint8_t *area)
{
    toy_run(toy_write(area + 16 * TOY_SLOT, 2), 5);
    toy_once(3);
    say("went on");
}

static inline pthread_t host_thread(void *(*run)(void *), uintptr_t argument)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, run, (void *)argument) == 0);
    return thread;
}
