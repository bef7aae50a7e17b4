/* The processes that have loaded the library under this recorder. Each one's capture engine runs on a thread
 * of ours; this is how the main thread sees them. */
#pragma once

#include "os/target.h"

enum host_news_kind {
    HOST_STARTED,  /* by exec, or by a fork of `parent` */
    HOST_ATTACHED, /* it was running when we came, and tells nothing */
    HOST_LOADING,  /* it is about to load a library, which it may delete as soon as that is done, and waits */
    HOST_UNLOADING,     /* it is about to unload one, and waits */
    HOST_WANTS_SAMPLES, /* it is about to end, and its engine waits for hosts_note_sample on its last samples
                         */
    HOST_ENDING,        /* it is about to exit or exec, and waits. All of its code is in its dump. */
};

struct host_news {
    enum host_news_kind kind;
    uint64_t stamp;
    uint32_t pid, parent; /* in our pid namespace; they name the dumps */
    uint32_t own_pid;     /* in its own */
    const char *path;     /* of HOST_LOADING: what dlopen has got */
};

struct hosts;

/* Their dumps go into `jit_folder`. */
struct hosts *hosts_open(const char *jit_folder);
/* Listens for hosts, and sets the variables that lead them here. Where it cannot, each runs its own engine.
 */
void hosts_listen(struct hosts *hosts);
/* Gives an engine to a process that does not know of us. Takes over `target`, which may be NULL. */
void hosts_attach(struct hosts *hosts, struct target *target);
/* Each host gets this descriptor, which stays the caller's, when it starts by exec. */
void hosts_share_sample_ring(struct hosts *hosts, int descriptor);
/* Starts our threads, which inherit the signal mask. No fork may come after it. */
void hosts_start(struct hosts *hosts);
/* Takes a last scan of each host that still runs, and lets it go. From then on no dump changes, and no news
 * comes. */
void hosts_stop(struct hosts *hosts);
/* Stops, and frees it. Accepts NULL. */
void hosts_close(struct hosts *hosts);

/* Readable when hosts_drain has news. */
int hosts_descriptor(const struct hosts *hosts);
/* Hands over the news, oldest first. A process that waits goes on once `take` has returned. */
void hosts_drain(struct hosts *hosts, void (*take)(void *context, const struct host_news *news),
                 void *context);

/* These accept NULL for `hosts`. */

/* The process's memory and mappings, also where it has since changed its user. The caller closes it. Returns
 * NULL if it cannot be read. */
struct target *hosts_open_target(struct hosts *hosts, uint32_t pid);
/* Code that came in bulk is cut into functions only where a sample's program counter or stack points. */
void hosts_note_sample(struct hosts *hosts, uint32_t pid, uint64_t pc, struct code stack);
