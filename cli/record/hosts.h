/* The processes that have loaded the library under this recorder, as the recorder's main thread sees them. */
#pragma once

#include "os/target.h"

enum host_news_kind {
    HOST_STARTED,   /* by exec, or by a fork of `parent` */
    HOST_LOADING,   /* it is about to load a library, which it may delete as soon as that is done */
    HOST_UNLOADING, /* it is about to unload one, and waits */
    HOST_ENDING,    /* it is about to exit or exec, and waits. All of its code is in its dump. */
};

struct host_news {
    enum host_news_kind kind;
    uint64_t stamp;
    uint32_t pid, parent; /* in our pid namespace; they name the dumps */
    uint32_t own_pid;     /* in its own */
};

struct hosts;

/* Readable when hosts_drain has news. */
int hosts_descriptor(const struct hosts *hosts);
/* Hands over the news, oldest first. A process that waits goes on once `take` has returned. */
void hosts_drain(struct hosts *hosts, void (*take)(void *context, const struct host_news *news),
                 void *context);
/* The process's memory and mappings, also where it has since changed its user. The caller closes it. Returns
 * NULL if it cannot be read. `hosts` may be NULL. */
struct target *hosts_open_target(struct hosts *hosts, uint32_t pid);
