/* Finds the recorder's socket, and greets it. */
#include "preload/engine/recorder.h"

#include "capture/recorder_link.h"
#include "hash.h"
#include "name.h"
#include "os/descriptor_message.h"
#include "os/filter.h"
#include "os/loaded.h"
#include "os/sys.h"
#include "preload/engine/post.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define ANSWER_TIMEOUT (2 * SECOND)

static struct {
    atomic_bool asked, new_clock;
    _Atomic enum home home;
    struct recorder_address address;
    uint64_t token;
    uint32_t pid, own_pid;
    void *sample_ring;
    size_t sample_ring_size;
} link_state;

static bool parse_address(struct recorder_address *address)
{
    uint64_t *fields[] = {&address->name, &address->cookie, &address->filters, &address->folder_hash};
    const char *at = settings.recorder;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        size_t size = strcspn(at, ":");
        if (!text_to_hex((struct text){at, size}, fields[i]))
            return false;
        at += size + (at[size] == ':');
    }
    return address->folder_hash == hash_bytes(settings.dir, strlen(settings.dir));
}

/* Returns a descriptor with O_PATH, or a negative errno value. */
static int open_socket_file(void)
{
    int folder = sys(SYS_openat, AT_FDCWD, settings.dir, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return folder;
    int file = sys(SYS_openat, folder, &RECORDER_SOCKET_FILE[1], O_PATH | O_CLOEXEC);
    sys(SYS_close, folder);
    return file;
}

bool recorder_has_finished(void)
{
    if (!settings.recorder[0])
        return false;
    int file = open_socket_file();
    if (file >= 0)
        sys(SYS_close, file);
    return file == -ENOENT;
}

static int connect_to(int socket, const char *prefix, size_t prefix_size, uint64_t number)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    char digits[24], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    char *end =
        mempcpy(mempcpy(address.sun_path, prefix, prefix_size), first, digits + sizeof digits - first);
    return sys(SYS_connect, socket, &address, end - (char *)&address);
}

/* Returns the socket, or a negative errno value: -ECONNREFUSED if there is no recorder any more. */
static int connect_to_recorder(void)
{
    static const char abstract[] = "\0" RECORDER_SOCKET_PREFIX, by_descriptor[] = "/proc/self/fd/";
    int socket = sys(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (socket < 0)
        return socket;
    int error = connect_to(socket, abstract, sizeof abstract - 1, link_state.address.name);
    /* A socket's address has no room for a long path. */
    int file = error == -ECONNREFUSED ? open_socket_file() : -1;
    if (file >= 0) {
        error = connect_to(socket, by_descriptor, sizeof by_descriptor - 1, file);
        sys(SYS_close, file);
    }
    if (error)
        sys(SYS_close, socket);
    return error ?: socket;
}

/* Returns its descriptor, or a negative errno value. It is sealed, so that the recorder can count on its
 * size. */
static int share_ring(void)
{
    /* RLIMIT_FSIZE answers with a signal. */
    int fd = sys_limit(RLIMIT_FSIZE) < sizeof(struct ring)
                 ? -EFBIG
                 : sys(SYS_memfd_create, "jitspy", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return fd;
    int error = sys(SYS_ftruncate, fd, sizeof(struct ring)) ?: sys(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK) ?: post_replace_ring(fd);
    if (error)
        sys(SYS_close, fd);
    return error ?: fd;
}

static void map_sample_ring(int fd)
{
    struct stat status = {0};
    long memory = sys(SYS_fstat, fd, &status)
                      ?: sys(SYS_mmap, sys_place(status.st_size), status.st_size, PROT_READ | PROT_WRITE,
                             MAP_SHARED, fd, 0);
    if (memory > 0) {
        link_state.sample_ring_size = status.st_size;
        link_state.sample_ring = (void *)memory;
    }
}

static enum home await_answer(int socket)
{
    struct greeting_answer answer = {0};
    struct descriptors given;
    long size = message_receive(socket, (struct iovec){&answer, sizeof answer}, &given, ANSWER_TIMEOUT);
    if (given.count && !link_state.sample_ring)
        map_sample_ring(given.items[0]);
    descriptors_close(&given);
    link_state.pid = answer.pid;
    if (size == sizeof answer)
        sys_shift_clock(answer.clock_shift);
    /* A recorder that is stopped will find the greeting later. */
    return answer.accepted || size == -EAGAIN ? HOME_RECORDER : HOME_HOST;
}

static enum home send_greeting(int socket, struct greeting *greeting)
{
    struct descriptors files = {0};
    for (int file = 0; file < GREETING_FILES; file++) {
        bool is_wanted = file != TARGET_USERFAULTS || settings.watch != WATCH_POLL;
        int fd = file == GREETING_RING ? share_ring() : is_wanted ? target_open_own_file(file) : -1;
        if (fd >= 0) {
            files.items[files.count++] = fd;
            greeting->files |= 1U << file;
        }
    }
    const uint32_t needed = 1U << TARGET_MEMORY | 1U << GREETING_RING;
    greeting->awaits_answer |= (greeting->files & needed) != needed;
    struct iovec pieces[] = {{greeting, sizeof *greeting},
                             {(void *)settings.names, strlen(settings.names) + 1},
                             {(void *)settings.hints, strlen(settings.hints) + 1},
                             {(void *)settings.cwd, strlen(settings.cwd) + 1}};
    long sent = message_send(socket, pieces, COUNT_OF(pieces), &files);
    descriptors_close(&files);
    return sent < 0 ? HOME_HOST : greeting->awaits_answer ? await_answer(socket) : HOME_RECORDER;
}

static enum home greet(bool is_fork, bool inherits_code)
{
    /* A fork child knows the answer, unless it is in another namespace than the recorder. */
    bool knows_answer = is_fork && link_state.pid == link_state.own_pid &&
                        sys(SYS_getppid) == link_state.own_pid && !link_state.new_clock;
    struct greeting greeting = {link_state.address.cookie,
                                GREETING_LAYOUT,
                                sys_now(),
                                .parent_token = link_state.token,
                                .first_object = loaded_first(),
                                .main_stack = getauxval(AT_RANDOM),
                                .own_pid = sys_pid(),
                                .parent_pid = link_state.pid,
                                .inherits_code = inherits_code,
                                .awaits_answer = !knows_answer,
                                .settings = settings};
    greeting.token = link_state.token = hash_bytes(&greeting, offsetof(struct greeting, files)) | 1;
    link_state.own_pid = greeting.own_pid;
    link_state.pid = 0;

    /* A filter that the recorder has not tried may kill on any of the calls. */
    int filters = filter_count();
    int socket =
        filters >= 0 && (uint64_t)filters == link_state.address.filters ? connect_to_recorder() : -EPERM;
    if (socket < 0)
        return socket == -ECONNREFUSED || recorder_has_finished() ? HOME_NOWHERE : HOME_HOST;
    link_state.pid = knows_answer ? greeting.own_pid : 0;
    enum home home = send_greeting(socket, &greeting);
    sys(SYS_close, socket);
    return home;
}

static void find_home(bool is_fork, bool inherits_code)
{
    int saved = errno;
    uint64_t mask = sys_block_signals();
    enum home home = greet(is_fork, inherits_code);
    if (home != HOME_RECORDER && post_ring && post_replace_ring(-1))
        home = HOME_NOWHERE;
    link_state.home = home;
    sys_restore_signals(mask);
    errno = saved;
}

enum home recorder_home(void)
{
    if (!link_state.asked && environ && !atomic_exchange(&link_state.asked, true)) {
        settings_load();
        if (parse_address(&link_state.address)) {
            find_home(false, false);
        } else {
            settings.recorder = "";
            link_state.home = HOME_HOST;
        }
    }
    enum home home = link_state.home;
    return home == HOME_RECORDER && (post_ring->recorder & FUTEX_OWNER_DIED) ? HOME_NOWHERE : home;
}

void recorder_forked(bool inherits_code)
{
    /* The child of a host that is its own engine keeps its copy of that. The parent's ring says nothing of
     * the recorder, since the parent may have ended by now. */
    if (link_state.home == HOME_RECORDER)
        find_home(true, inherits_code);
    else if (link_state.home == HOME_HOST && link_state.pid)
        link_state.pid = link_state.pid == link_state.own_pid ? link_state.own_pid = sys_pid() : 0;
}

void recorder_expect_new_clock(void)
{
    link_state.new_clock = true;
}

uint32_t recorder_pid(void)
{
    recorder_home();
    return link_state.pid;
}

void *recorder_sample_ring(size_t *size)
{
    recorder_home();
    *size = link_state.sample_ring_size;
    return link_state.sample_ring;
}
