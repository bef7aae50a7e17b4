/* The capture engine in its home in the host. The caller has the engine's lock, unless stated. */
#pragma once

#include "capture/ring.h"

/* The payload of EVENT_MIRROR: a system call that changes only the calling thread's privileges, for the
 * worker to repeat. */
struct mirrored_call {
    long number, args[5];
    uint32_t capabilities[6]; /* for capset */
};

/* Handles the waiting events. */
void engine_drain(void);
/* As capture_step and capture_last_scan. */
struct next_scan engine_step(void);
void engine_last_scan(bool exiting);

/* Opens, and closes, our descriptors: around a worker's life, or a visit to a host's thread. */
void engine_acquire(void);
void engine_release(void);
/* True between the worker's engine_acquire and engine_release. */
bool engine_is_lasting(void);

/* In a fork child. If the parent's engine was at work, nothing that it built can be trusted. */
void engine_forked(void);
void engine_abandon(void);

/* These need no lock. Whether we still capture code, in either home: false once we have stood down. */
bool engine_is_on(void);
void engine_set_on(bool on);
/* Whether this process's files have been created. */
bool engine_has_files(void);
