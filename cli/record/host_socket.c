/* Any user can connect, and a host may have fewer rights than we do, so nothing that comes is trusted. */
#include "cli/record/host_socket.h"

#include "cli/probe.h"
#include "cli/terminal.h"
#include "hash.h"
#include "os/descriptor_message.h"
#include "os/filter.h"
#include "os/time_namespace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* A host sends as soon as it has connected, unless it is stopped in between. */
#define GREETING_TIMEOUT (5 * SECOND)

enum { LARGEST_GREETING = 256 << 10 };

static int listen_at(const char *path, size_t size)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    memcpy(address.sun_path, path, size);
    int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor >= 0 &&
        (bind(descriptor, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + size) ||
         listen(descriptor, SOMAXCONN))) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

static int try_greeting_calls(void)
{
    int pair[2], ring = memfd_create("jitspy", MFD_CLOEXEC);
    if (ring < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
        return -errno;
    struct descriptors all = {{ring, pair[0], pair[1], socket(AF_UNIX, SOCK_SEQPACKET, 0)}, 4};
    struct sockaddr nowhere = {AF_UNIX, ""};
    bool may_connect = connect(all.items[3], &nowhere, sizeof nowhere) && errno == ECONNREFUSED;
    long sent =
        message_send(pair[0], &(struct iovec){&ring, sizeof ring}, 1, &(struct descriptors){{ring}, 1});
    descriptors_close(&all);
    return may_connect && sent > 0 ? 0 : -EPERM;
}

static void listen_on_both(struct host_listener *listener, const char *jit_folder)
{
    char path[sizeof((struct sockaddr_un *)0)->sun_path];
    int size = snprintf(path, sizeof path, "%c" RECORDER_SOCKET_PREFIX "%" PRIu64, 0, listener->address.name);
    listener->sockets[0] = listen_at(path, size);
    /* A socket's address has no room for a long path. */
    int folder = open(jit_folder, O_PATH | O_CLOEXEC);
    listener->sockets[1] =
        listen_at(path, snprintf(path, sizeof path, "/proc/self/fd/%d" RECORDER_SOCKET_FILE, folder));
    close(folder);
}

void host_listener_open(struct host_listener *listener, const char *jit_folder)
{
    *listener = (struct host_listener){.sockets = {-1, -1},
                                       .file = format_text("%s" RECORDER_SOCKET_FILE, jit_folder)};
    struct recorder_address *address = &listener->address;
    if (getrandom(address, sizeof *address, 0) == sizeof *address &&
        (!probe_under_seccomp() || probe(try_greeting_calls) == 0))
        listen_on_both(listener, jit_folder);
    /* Hosts that run their own engines ask whether the file is there. */
    if (listener->sockets[1] < 0)
        mknod(listener->file, S_IFREG | 0600, 0);
    address->filters = listener->sockets[0] < 0 ? UINT64_MAX : (uint64_t)filter_count();
    address->folder_hash = hash_bytes(jit_folder, strlen(jit_folder));
    char *text = format_text("%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64, address->name, address->cookie,
                             address->filters, address->folder_hash);
    must(setenv(RECORDER_VARIABLE, text, true));
    free(text);
}

int host_listener_accept(const struct host_listener *listener, int stop)
{
    enum { RETRY_MS = 10 };
    struct pollfd waits[] = {
        {stop, POLLIN, 0}, {listener->sockets[0], POLLIN, 0}, {listener->sockets[1], POLLIN, 0}};
    while (poll(waits, COUNT_OF(waits), -1) < 0 || !waits[0].revents) {
        int descriptor = accept4(listener->sockets[!waits[1].revents], NULL, NULL, SOCK_CLOEXEC);
        if (descriptor >= 0)
            return descriptor;
        poll(waits, 1, RETRY_MS); /* for descriptors to come free */
    }
    return -1;
}

void host_listener_close(struct host_listener *listener)
{
    if (listener->file)
        unlink(listener->file);
    free(listener->file);
    for (size_t i = 0; i < HOST_SOCKETS; i++)
        if (listener->sockets[i] >= 0)
            close(listener->sockets[i]);
}

static struct ring *map_ring(int descriptor)
{
    struct stat status;
    int seals = fcntl(descriptor, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(descriptor, &status) ||
        (size_t)status.st_size < sizeof(struct ring))
        return NULL;
    void *memory = mmap(NULL, sizeof(struct ring), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void take_settings(struct host_arrival *arrival, size_t size)
{
    struct settings *given = &arrival->greeting.settings;
    const char **texts[] = {&given->names, &given->hints, &given->cwd};
    const char *at = arrival->message + sizeof(struct greeting), *end = arrival->message + size;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = at < end ? at : "";
        at += strlen(*texts[i]) + 1;
    }
    given->dir = given->recorder = given->jitdumpdir = given->home = "";
}

static void take_files(struct host_arrival *arrival, struct descriptors *given, uint32_t uid)
{
    const struct greeting *greeting = &arrival->greeting;
    int files[GREETING_FILES];
    for (int file = 0, next = 0; file < GREETING_FILES; file++)
        files[file] = greeting->files >> file & 1 ? given->items[next++] : -1;
    given->count = 0;
    struct target *target = target_adopt((int)arrival->pid, files);
    if (files[GREETING_RING] >= 0) {
        arrival->ring = target ? map_ring(files[GREETING_RING]) : NULL;
        close(files[GREETING_RING]);
    }
    if (!arrival->ring) {
        target_close(target);
        return;
    }
    target->own_pid = (int)greeting->own_pid;
    target->uid = uid;
    target->first_object = greeting->first_object;
    target->main_stack = greeting->main_stack;
    arrival->target = target;
}

struct ucred host_socket_peer(int socket)
{
    struct ucred peer = {0};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

bool host_arrival_receive(struct host_arrival *arrival, const struct host_listener *listener, int socket)
{
    *arrival = (struct host_arrival){.message = must_have(malloc(LARGEST_GREETING + 1))};
    struct greeting *greeting = &arrival->greeting;
    struct descriptors given;
    struct ucred peer = host_socket_peer(socket);
    long size =
        message_receive(socket, (struct iovec){arrival->message, LARGEST_GREETING}, &given, GREETING_TIMEOUT);
    if (size >= (long)sizeof *greeting)
        memcpy(greeting, arrival->message, sizeof *greeting);
    if (greeting->cookie != listener->address.cookie || greeting->layout != GREETING_LAYOUT || !peer.pid) {
        descriptors_close(&given);
        free(arrival->message);
        return false;
    }
    arrival->message[size] = '\0';
    arrival->message = must_have(realloc(arrival->message, size + 1));
    arrival->pid = peer.pid;
    take_settings(arrival, size);
    /* Some are missing when we are out of descriptors. */
    if (greeting->files < 1U << GREETING_FILES && (size_t)__builtin_popcount(greeting->files) == given.count)
        take_files(arrival, &given, peer.uid);
    descriptors_close(&given);
    if (greeting->awaits_answer && arrival->target)
        arrival->clock_shift =
            time_namespace_offset("/proc/self") - time_namespace_offset(arrival->target->proc);
    /* One that waits may not have had the right shift yet. */
    if (arrival->clock_shift)
        greeting->stamp = monotonic_now();
    return true;
}

void host_arrival_make_up(struct host_arrival *arrival, struct target *target)
{
    uint64_t stamp = monotonic_now(), identity[] = {stamp, target->pid};
    void *ring = mmap(NULL, sizeof(struct ring), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *arrival = (struct host_arrival){{.stamp = stamp,
                                      .token = hash_bytes(identity, sizeof identity) | 1,
                                      .own_pid = target->own_pid,
                                      .settings = settings},
                                     .pid = target->pid,
                                     .target = target,
                                     .ring = must_have(ring == MAP_FAILED ? NULL : ring),
                                     .is_attached = true};
    arrival->ring->nudged = true;
}

void host_arrival_answer(const struct host_arrival *arrival, int socket, int sample_ring)
{
    struct greeting_answer answer = {arrival->clock_shift, arrival->pid, arrival->ring != NULL};
    if (arrival->greeting.awaits_answer)
        message_send(socket, &(struct iovec){&answer, sizeof answer}, 1,
                     &(struct descriptors){{sample_ring}, sample_ring >= 0});
}

void host_arrival_free(struct host_arrival *arrival)
{
    if (arrival->ring)
        munmap(arrival->ring, sizeof *arrival->ring);
    target_close(arrival->target);
    free(arrival->message);
}
