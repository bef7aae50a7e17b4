/* One thread accepts hosts, and each then has a thread of its own. */
#include "cli/record/hosts.h"

#include "cli/record/greeting_order.h"
#include "cli/record/host.h"
#include "cli/terminal.h"
#include "hashmap.h"
#include "os/file.h"

#include <capstone.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* A program that is gone is kept for this long, for a fork child whose greeting is still on its way. */
enum { LINGER_NANOSECONDS = 200 * 1000 * 1000 };

struct hosts {
    struct host_listener listener;
    char *jit_folder;
    int sample_ring, news_ready, stop_ready;
    pthread_t acceptor;
    bool has_acceptor;

    pthread_mutex_t lock;
    pthread_cond_t changed, stopped, admitted;
    struct greeting_order order;
    struct hashmap by_token, by_pid; /* to a struct host; a pid has its latest program */
    struct news_queue VEC(struct host_news) news;
    uint64_t told, taken;
    unsigned threads;
    bool stopping;
};

struct connection {
    struct hosts *hosts;
    int socket; /* or -1, for a process that we have attached to */
    struct host_arrival arrival;
};

struct hosts *hosts_open(const char *jit_folder)
{
    struct hosts *hosts = zeroed(1, sizeof *hosts);
    *hosts = (struct hosts){.listener.sockets = {-1, -1},
                            .jit_folder = format_text("%s", jit_folder),
                            .sample_ring = -1,
                            .news_ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                            .stop_ready = eventfd(0, EFD_CLOEXEC),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .stopped = PTHREAD_COND_INITIALIZER,
                            .admitted = PTHREAD_COND_INITIALIZER};
    files_own_process();
    settings_load_log();
    return hosts;
}

void hosts_listen(struct hosts *hosts)
{
    host_listener_open(&hosts->listener, hosts->jit_folder);
}

void hosts_share_sample_ring(struct hosts *hosts, int descriptor)
{
    hosts->sample_ring = descriptor;
}

int hosts_descriptor(const struct hosts *hosts)
{
    return hosts->news_ready;
}

static void tell(void *context, const struct host_news *news)
{
    struct hosts *hosts = context;
    pthread_mutex_lock(&hosts->lock);
    if (!hosts->stopping) {
        must(vec_push(&hosts->news, *news));
        eventfd_write(hosts->news_ready, 1);
        for (uint64_t ticket = ++hosts->told; news->kind != HOST_STARTED && news->kind != HOST_ATTACHED &&
                                              hosts->taken < ticket && !hosts->stopping;)
            pthread_cond_wait(&hosts->changed, &hosts->lock);
    }
    pthread_mutex_unlock(&hosts->lock);
}

void hosts_drain(struct hosts *hosts, void (*take)(void *context, const struct host_news *news),
                 void *context)
{
    eventfd_read(hosts->news_ready, &(eventfd_t){0});
    pthread_mutex_lock(&hosts->lock);
    struct news_queue queue = hosts->news;
    hosts->news = (struct news_queue){0};
    pthread_mutex_unlock(&hosts->lock);
    vec_each (news, &queue) {
        take(context, news);
        pthread_mutex_lock(&hosts->lock);
        hosts->taken++;
        pthread_cond_broadcast(&hosts->changed);
        pthread_mutex_unlock(&hosts->lock);
    }
    vec_free(&queue);
}

/* The caller releases it. */
static struct host *find(struct hosts *hosts, const struct hashmap *map, uint64_t key)
{
    pthread_mutex_lock(&hosts->lock);
    struct host *host = hashmap_pointer(map, key);
    if (host)
        host_hold(host);
    pthread_mutex_unlock(&hosts->lock);
    return host;
}

/* Returns false if it comes too late. */
static bool add(struct hosts *hosts, struct host *host)
{
    const struct host_arrival *arrival = host_arrival(host);
    pthread_mutex_lock(&hosts->lock);
    bool added = !hosts->stopping && !hashmap_find(&hosts->by_token, arrival->greeting.token);
    if (added) {
        must(hashmap_put(&hosts->by_token, (struct hashmap_entry){arrival->greeting.token, {host}}));
        must(hashmap_put(&hosts->by_pid, (struct hashmap_entry){arrival->pid, {host}}));
    }
    pthread_mutex_unlock(&hosts->lock);
    return added;
}

static void linger_and_remove(struct hosts *hosts, struct host *host)
{
    const struct host_arrival *arrival = host_arrival(host);
    bool may_have_code = arrival->greeting.inherits_code || arrival->ring->generators_seen ||
                         arrival->ring->changes_begun || arrival->ring->found_count;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + LINGER_NANOSECONDS) / (long)SECOND;
    until.tv_nsec = (until.tv_nsec + LINGER_NANOSECONDS) % (long)SECOND;
    pthread_mutex_lock(&hosts->lock);
    while (may_have_code && !hosts->stopping &&
           !pthread_cond_timedwait(&hosts->stopped, &hosts->lock, &until))
        continue;
    hashmap_remove(&hosts->by_token, arrival->greeting.token);
    if (hashmap_pointer(&hosts->by_pid, arrival->pid) == host)
        hashmap_remove(&hosts->by_pid, arrival->pid);
    pthread_mutex_unlock(&hosts->lock);
}

static void await_turn(struct hosts *hosts, int socket, const struct host_arrival *arrival)
{
    pthread_mutex_lock(&hosts->lock);
    while (!greeting_order_is_due(&hosts->order, socket, arrival->pid, arrival->greeting.parent_pid))
        pthread_cond_wait(&hosts->admitted, &hosts->lock);
    pthread_mutex_unlock(&hosts->lock);
}

static void hang_up(struct hosts *hosts, int socket)
{
    pthread_mutex_lock(&hosts->lock);
    greeting_order_remove(&hosts->order, socket);
    pthread_cond_broadcast(&hosts->admitted);
    pthread_mutex_unlock(&hosts->lock);
    close(socket);
}

/* Returns the host to serve, or NULL. */
static struct host *admit(struct hosts *hosts, int socket, struct host_arrival arrival)
{
    if (socket >= 0 && !host_arrival_receive(&arrival, &hosts->listener, socket))
        return NULL;
    await_turn(hosts, socket, &arrival);
    /* The program before an exec has had the same dump. */
    struct host *before = find(hosts, &hosts->by_pid, arrival.pid), *host = NULL;
    if (before)
        host_finish(before);
    host_release(before);

    struct host *parent = find(hosts, &hosts->by_token, arrival.greeting.parent_token);
    if (arrival.ring)
        host = host_open(&arrival, hosts->jit_folder, parent, (struct host_sink){hosts, tell});
    bool added = host && add(hosts, host);
    if (added && socket >= 0)
        tell(hosts, &(struct host_news){HOST_STARTED, arrival.greeting.stamp, arrival.pid,
                                        arrival.greeting.parent_pid, arrival.greeting.own_pid, ""});
    else if (host && !added)
        arrival.ring->recorder = FUTEX_OWNER_DIED;
    host_release(parent);
    host_arrival_answer(&arrival, socket, hosts->sample_ring);
    if (!host)
        host_arrival_free(&arrival);
    else if (!added)
        host_release(host);
    return added ? host : NULL;
}

static void count_thread(struct hosts *hosts, int change)
{
    pthread_mutex_lock(&hosts->lock);
    if (!(hosts->threads += change))
        pthread_cond_broadcast(&hosts->changed);
    pthread_mutex_unlock(&hosts->lock);
}

static void *serve(void *argument)
{
    struct connection connection = *(struct connection *)argument;
    mem_free(argument);
    struct host *host = admit(connection.hosts, connection.socket, connection.arrival);
    if (connection.socket >= 0)
        hang_up(connection.hosts, connection.socket);
    if (host) {
        host_serve(host);
        linger_and_remove(connection.hosts, host);
        host_release(host);
    }
    count_thread(connection.hosts, -1);
    return NULL;
}

static bool start_serving(struct connection connection)
{
    struct connection *copy = must_have(mem_copy(&connection, sizeof connection));
    count_thread(connection.hosts, 1);
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, copy) == 0)
        return !pthread_detach(thread);
    mem_free(copy);
    count_thread(connection.hosts, -1);
    return false;
}

void hosts_attach(struct hosts *hosts, struct target *target)
{
    struct host_arrival arrival;
    if (!target)
        return;
    host_arrival_make_up(&arrival, target);
    tell(hosts, &(struct host_news){HOST_ATTACHED, arrival.greeting.stamp, arrival.pid, 0,
                                    arrival.greeting.own_pid, ""});
    if (!start_serving((struct connection){hosts, -1, arrival}))
        host_arrival_free(&arrival);
}

static void *accept_hosts(void *context)
{
    struct hosts *hosts = context;
    pthread_setname_np(pthread_self(), "jitspy-capture");
    for (int socket; (socket = host_listener_accept(&hosts->listener, hosts->stop_ready)) >= 0;) {
        pthread_mutex_lock(&hosts->lock);
        greeting_order_add(&hosts->order, socket, (uint32_t)host_socket_peer(socket).pid);
        pthread_mutex_unlock(&hosts->lock);
        if (!start_serving((struct connection){hosts, .socket = socket}))
            hang_up(hosts, socket);
    }
    return NULL;
}

/* Capstone fills in static tables at its first use, with no lock. */
static void warm_up_capstone(void)
{
    static const uint8_t move[] = {0x48, 0x89, 0xc7};
    csh handle;
    cs_insn *decoded;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    size_t count = cs_disasm(handle, move, sizeof move, 0, 1, &decoded);
    if (count)
        cs_free(decoded, count);
    cs_close(&handle);
}

void hosts_start(struct hosts *hosts)
{
    /* Each host takes some descriptors. The command has the limit that it was meant to have. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    warm_up_capstone();
    int error = pthread_create(&hosts->acceptor, NULL, accept_hosts, hosts);
    if (error)
        say("cannot start a thread: %s; generated code will have no names", strerror(error));
    hosts->has_acceptor = !error;
}

void hosts_stop(struct hosts *hosts)
{
    if (hosts->stopping)
        return;
    eventfd_write(hosts->stop_ready, 1);
    if (hosts->has_acceptor)
        pthread_join(hosts->acceptor, NULL);

    struct host_list VEC(struct host *) running = {0};
    pthread_mutex_lock(&hosts->lock);
    hosts->stopping = true;
    hosts->news.count = 0;
    pthread_cond_broadcast(&hosts->changed);
    pthread_cond_broadcast(&hosts->stopped);
    hashmap_each (entry, &hosts->by_token)
        must(vec_push(&running, host_hold(entry->pointer)));
    pthread_mutex_unlock(&hosts->lock);
    vec_each (host, &running) {
        host_finish(*host);
        host_release(*host);
    }
    vec_free(&running);

    pthread_mutex_lock(&hosts->lock);
    while (hosts->threads)
        pthread_cond_wait(&hosts->changed, &hosts->lock);
    pthread_mutex_unlock(&hosts->lock);
    host_listener_close(&hosts->listener);
}

void hosts_close(struct hosts *hosts)
{
    if (!hosts)
        return;
    hosts_stop(hosts);
    close(hosts->news_ready);
    close(hosts->stop_ready);
    hashmap_free(&hosts->by_token);
    hashmap_free(&hosts->by_pid);
    vec_free(&hosts->news);
    vec_free(&hosts->order);
    free(hosts->jit_folder);
    free(hosts);
}

struct target *hosts_open_target(struct hosts *hosts, uint32_t pid)
{
    struct host *host = hosts ? find(hosts, &hosts->by_pid, pid) : NULL;
    struct target *target =
        host ? target_duplicate(host_arrival(host)->target) : target_open_process((int)pid);
    host_release(host);
    return target;
}

void hosts_note_sample(struct hosts *hosts, uint32_t pid, uint64_t pc, struct code stack)
{
    struct host *host = hosts ? find(hosts, &hosts->by_pid, pid) : NULL;
    if (host)
        host_note_sample(host, pc, stack);
    host_release(host);
}
