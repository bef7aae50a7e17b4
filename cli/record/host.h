/* One program in one process, and its capture engine in its home in the recorder. Any thread may call these.
 */
#pragma once

#include "cli/record/host_socket.h"
#include "cli/record/hosts.h"

struct host;

struct host_sink {
    void *context;
    /* Returns once the main thread has taken the news, unless it is HOST_STARTED. */
    void (*tell)(void *context, const struct host_news *news);
};

/* Takes over `arrival`, which has a ring. `parent` may be NULL. The result has one reference. */
struct host *host_open(const struct host_arrival *arrival, const char *jit_folder, struct host *parent,
                       struct host_sink sink);
struct host *host_hold(struct host *host);
/* Accepts NULL. */
void host_release(struct host *host);

const struct host_arrival *host_arrival(const struct host *host);

/* Is the engine until the program is gone, or host_finish has come. */
void host_serve(struct host *host);
/* Writes all that is left, and tells the program that nobody listens any more. */
void host_finish(struct host *host);

void host_note_sample(struct host *host, uint64_t pc, struct code stack);
