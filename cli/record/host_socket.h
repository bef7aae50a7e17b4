/* The recorder's side of capture/recorder_link.h. */
#pragma once

#include "capture/recorder_link.h"

#include <sys/socket.h>

enum { HOST_SOCKETS = 2 };

struct host_listener {
    struct recorder_address address;
    int sockets[HOST_SOCKETS]; /* -1 for one that could not be had */
    char *file;
};

/* Also sets RECORDER_VARIABLE. */
void host_listener_open(struct host_listener *listener, const char *jit_folder);
/* Waits for a host. Returns its socket, or -1 once `stop`, a descriptor, is readable. */
int host_listener_accept(const struct host_listener *listener, int stop);
void host_listener_close(struct host_listener *listener);
/* Its pid is 0 if it is not known. */
struct ucred host_socket_peer(int socket);

/* A greeting, checked. */
struct host_arrival {
    struct greeting greeting; /* the texts of its settings point into `message`, or are empty */
    char *message;
    uint32_t pid;
    int64_t clock_shift;
    struct target *target; /* both are NULL if we cannot be its engine */
    struct ring *ring;
    bool is_attached; /* it has not greeted, and knows nothing of the ring */
};

/* Returns false, with nothing to free, if what came is no greeting for us. */
bool host_arrival_receive(struct host_arrival *arrival, const struct host_listener *listener, int socket);
/* For a process that we attach to. Takes over `target`. The settings are our own. */
void host_arrival_make_up(struct host_arrival *arrival, struct target *target);
/* `sample_ring` is a descriptor, or -1. */
void host_arrival_answer(const struct host_arrival *arrival, int socket, int sample_ring);
void host_arrival_free(struct host_arrival *arrival);
