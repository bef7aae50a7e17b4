/* libmicrohttpd gives each connection a thread, which waits for its window. A connection has one request. */
#include "cli/record/window/serve.h"

#include "cli/formats/pprof.h"
#include "cli/record/window/listen.h"

#include <microhttpd.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define PROFILE_PATH "/debug/pprof/profile"
#define LONGEST_SECONDS "300"

enum {
    DEFAULT_SECONDS = 30, /* as in Go */
    MOST_PROFILES = 8,
    MOST_CONNECTIONS = 32,
    CONNECTION_MEMORY = 16 << 10, /* which holds the request */
    POLL_MILLISECONDS = 20,
};

/* For a whole request and a whole answer. The library's timeout would start anew with each byte. */
#define REQUEST_TIME (5 * SECOND)
#define ANSWER_TIME (30 * SECOND)
#define LAST_ANSWER_TIME (2 * SECOND)
#define DEADLINE_INTERVAL (250 * MILLISECOND)

struct profile_server {
    struct window_viewer viewer; /* first */
    struct windows *windows;
    int listener;
    struct MHD_Daemon *daemon;
    pthread_t timekeeper;
    atomic_uint profiles; /* that are being waited for or made */

    pthread_mutex_t lock;
    struct hashmap deadlines; /* by socket */
    _Atomic uint64_t last_deadline;
};

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* `deadline` is 0 once the connection ends. */
static void set_deadline(struct profile_server *server, struct MHD_Connection *connection, uint64_t deadline)
{
    pthread_mutex_lock(&server->lock);
    if (deadline)
        must(hashmap_put(&server->deadlines,
                         (struct hashmap_entry){socket_of(connection), .number = deadline}));
    else
        hashmap_remove(&server->deadlines, socket_of(connection));
    pthread_mutex_unlock(&server->lock);
}

static void note_connection(void *server, struct MHD_Connection *connection, void **state,
                            enum MHD_ConnectionNotificationCode code)
{
    (void)state;
    set_deadline(server, connection,
                 code == MHD_CONNECTION_NOTIFY_STARTED ? monotonic_now() + REQUEST_TIME : 0);
}

/* Ends once the server is stopping, and has no connection that may go on. */
static void *keep_time(void *context)
{
    struct profile_server *server = context;
    for (bool goes_on = true; goes_on;) {
        uint64_t now = monotonic_now(), last = server->last_deadline;
        pthread_mutex_lock(&server->lock);
        hashmap_each (entry, &server->deadlines)
            if (entry->number <= now)
                shutdown((int)entry->key, SHUT_RDWR);
        goes_on = last == NEVER || (server->deadlines.count && now < last);
        pthread_mutex_unlock(&server->lock);
        if (goes_on)
            usleep(DEADLINE_INTERVAL / MICROSECOND);
    }
    return NULL;
}

/* Takes over `body`. */
static enum MHD_Result answer(struct MHD_Connection *connection, unsigned status, char *body, size_t size)
{
    struct MHD_Response *response =
        must_have(MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE));
    bool is_profile = status == MHD_HTTP_OK;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            is_profile ? "application/octet-stream" : "text/plain; charset=utf-8");
    if (is_profile)
        MHD_add_response_header(response, "Content-Disposition", "attachment; filename=\"profile\"");
    else /* with which `go tool pprof` shows the text */
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, MHD_HTTP_METHOD_GET);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return answer(connection, status, format_text("%s\n", why), strlen(why) + 1);
}

/* Returns false if the client has gone. Should the recording end first, so does the window. */
static bool await_window(const struct profile_server *server, int socket, struct range *window)
{
    while (windows_settled(server->windows) < window->end)
        if (poll(&(struct pollfd){.fd = socket, .events = POLLRDHUP}, 1, POLL_MILLISECONDS) > 0)
            return false;
    window->end = MIN(window->end, monotonic_now());
    return true;
}

static enum MHD_Result answer_with_profile(struct windows *windows, struct MHD_Connection *connection,
                                           struct range window)
{
    const struct profile *profile =
        windows_open_profile(windows, window, (struct profile_request){.time = TIME_RUNNING});
    if (!profile)
        return refuse(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, "cannot read the recording");
    char *body;
    size_t size;
    FILE *out = must_have(open_memstream(&body, &size));
    struct paths paths = shape_paths(profile, &(struct shape){.split = SPLIT_THREAD});
    pprof_write(out, profile, &paths, PPROF_FOR_SCRAPER);
    vec_free(&paths);
    windows_close_profile(windows);
    must(fclose(out));
    return answer(connection, MHD_HTTP_OK, body, size);
}

static enum MHD_Result serve_profile(struct profile_server *server, struct MHD_Connection *connection,
                                     uint64_t duration)
{
    uint64_t now = monotonic_now();
    struct range window = {now, now + duration};
    set_deadline(server, connection, window.end + ANSWER_TIME);
    windows_hold(server->windows, now, true);
    enum MHD_Result result = await_window(server, socket_of(connection), &window)
                                 ? answer_with_profile(server->windows, connection, window)
                                 : MHD_NO;
    windows_hold(server->windows, now, false);
    return result;
}

/* Returns 0 for a value that is not allowed. */
static unsigned long seconds_asked(struct MHD_Connection *connection)
{
    const char *text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds") ?: "";
    unsigned long seconds = strtoul(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || seconds > strtoul(LONGEST_SECONDS, NULL, 10))
        return 0;
    return seconds ?: DEFAULT_SECONDS;
}

/* It answers at the first call, so no request's body is ever read. */
static enum MHD_Result take_request(void *context, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *body,
                                    size_t *body_size, /* NOLINT(readability-non-const-parameter) */
                                    void **state)
{
    (void)version, (void)body, (void)body_size, (void)state;
    struct profile_server *server = context;
    if (strcmp(path, PROFILE_PATH) != 0)
        return refuse(connection, MHD_HTTP_NOT_FOUND, "jitspy serves only " PROFILE_PATH "?seconds=N");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "jitspy answers only GET");
    unsigned long seconds = seconds_asked(connection);
    if (!seconds)
        return refuse(connection, MHD_HTTP_BAD_REQUEST,
                      "seconds takes a whole number up to " LONGEST_SECONDS);
    enum MHD_Result result =
        ++server->profiles > MOST_PROFILES
            ? refuse(connection, MHD_HTTP_TOO_MANY_REQUESTS, "too many profiles are being taken at once")
            : serve_profile(server, connection, seconds * SECOND);
    server->profiles--;
    return result;
}

static void start(struct window_viewer *viewer, struct windows *windows)
{
    struct profile_server *server = (struct profile_server *)viewer;
    char *address = listen_address(server->listener);
    server->windows = windows;
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        take_request, server, MHD_OPTION_LISTEN_SOCKET, server->listener, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_NOTIFY_CONNECTION, note_connection, server, MHD_OPTION_END);
    if (server->daemon && pthread_create(&server->timekeeper, NULL, keep_time, server) != 0) {
        MHD_stop_daemon(server->daemon);
        server->daemon = NULL;
    }
    if (server->daemon)
        say("serving http://%s" PROFILE_PATH, address);
    else
        say("cannot start the threads that serve %s; the recording goes on", address);
    free(address);
}

static void stop(struct window_viewer *viewer)
{
    struct profile_server *server = (struct profile_server *)viewer;
    if (server->daemon) {
        server->last_deadline = monotonic_now() + LAST_ANSWER_TIME;
        pthread_join(server->timekeeper, NULL);
        MHD_stop_daemon(server->daemon);
    } else if (!server->windows) {
        close(server->listener);
    }
    hashmap_free(&server->deadlines);
    free(server);
}

struct window_viewer *serve_open(const char *address)
{
    int listener = listen_on(address);
    if (listener < 0)
        return NULL;
    struct profile_server *server = zeroed(1, sizeof *server);
    *server = (struct profile_server){{start, stop, false},
                                      .listener = listener,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .last_deadline = NEVER};
    return &server->viewer;
}
