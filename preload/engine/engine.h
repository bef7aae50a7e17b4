/* The stages, joined: events and looks in, files out. The caller has the turn, unless stated. */
#pragma once

#include "basics.h"

/* When to look next: at `latest`, or as soon as `earliest` if something is known to have happened. */
struct next_scan {
    uint64_t earliest, latest;
};

/* Handles the waiting events. */
void engine_drain(void);

/* Does what is due for libraries loaded with RTLD_DEEPBIND. Returns when to call again, or NEVER. */
uint64_t engine_rebind(void);

/* Takes a look if there is a call for one, and writes what is due. */
struct next_scan engine_look(void);

/* Looks at everything and writes everything. */
void engine_last_scan(bool exiting);

/* Opens, and closes, our descriptors: around a worker's life, or a visit to a host's thread. */
void engine_acquire(void);
void engine_release(void);

/* True between the worker's engine_acquire and engine_release. */
bool engine_is_lasting(void);

/* In a fork child. If the parent's engine was at work, nothing that it built can be trusted. */
void engine_forked(void);
void engine_abandon(void);

/* These need no turn. Whether we still capture code: false once we have stood down. */
bool engine_is_on(void);
void engine_set_on(bool on);

/* Whether this process's files have been created. */
bool engine_has_files(void);
