/* The ring is a memfd, which hosts map and close. It vanishes with its last user. */
#include "cli/record/inbox.h"

#include "cli/probe.h"
#include "cli/terminal.h"
#include "hashmap.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* The ring holds this much of all CPUs' samples, and is drained this many times meanwhile. */
#define RING_TIME (500 * MILLISECOND)
enum { DRAINS_IN_RING = 5 };
/* A writer that has held a slot for this long was killed in the act. */
#define ABANDONED (10 * SECOND)
enum { MIN_SLOTS = 256, FEWEST_USEFUL_SLOTS = 4, NAME_CACHE_SIZE = 1024 };

struct sender {
    uint64_t born, last_message;
};

struct thread_name {
    uint64_t born, tid;
    char text[SAMPLE_NAME_SIZE];
};

struct inbox {
    struct sample_ring *ring;
    int descriptor;
    /* Our own copies: hosts can write to the ring. */
    size_t slot_count;
    uint64_t period, interval;
    bool beside_perf;
    struct hashmap senders; /* by pid */
    struct thread_name names[NAME_CACHE_SIZE];
};

uint64_t tick_period(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return nanoseconds(tick);
}

static size_t ring_size(size_t slot_count)
{
    return (slot_count + 1) * SAMPLE_SLOT_SIZE;
}

/* Sealed, so that no host can cut it short under us. */
static struct sample_ring *create_ring(const char *name, size_t slot_count, int *descriptor)
{
    *descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*descriptor < 0)
        return NULL;
    size_t size = ring_size(slot_count);
    void *memory =
        ftruncate(*descriptor, (off_t)size) || fcntl(*descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)
            ? MAP_FAILED
            : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
    if (memory != MAP_FAILED)
        return memory;
    close(*descriptor);
    return NULL;
}

/* The limit on the size of files binds a memfd too. */
static size_t allowed_slots(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    return MIN(MAX(limit.rlim_cur / SAMPLE_SLOT_SIZE, 1) - 1, SAMPLE_RING_MAX_SLOTS);
}

static int try_memfd(void)
{
    int descriptor = memfd_create("probe", MFD_CLOEXEC);
    return descriptor < 0 ? -errno : close(descriptor);
}

int inbox_check(void)
{
#ifdef SAMPLER_UNSUPPORTED
    return -ENOTSUP;
#endif
    return allowed_slots() < FEWEST_USEFUL_SLOTS ? -EFBIG : probe(try_memfd);
}

static int try_reading_self(void)
{
    char from = 1, to = 0;
    struct iovec source = {&from, 1}, destination = {&to, 1};
    return process_vm_readv(getpid(), &destination, 1, &source, 1, 0) == 1 &&
                   process_vm_writev(getpid(), &source, 1, &destination, 1, 0) == 1
               ? 0
               : -EPERM;
}

struct inbox *inbox_open(uint64_t period, bool beside_perf)
{
    cpu_set_t set;
    size_t cpus = sched_getaffinity(0, sizeof set, &set) ? CPU_SETSIZE : CPU_COUNT(&set);
    size_t slot_count = MIN(MAX(cpus * RING_TIME / period, MIN_SLOTS), allowed_slots());
    char name[32];
    snprintf(name, sizeof name, "jitspy-%" PRIx64, monotonic_now());
    int descriptor;
    struct sample_ring *ring = create_ring(name, slot_count, &descriptor);
    if (!ring)
        return NULL;
    ring->version = SAMPLE_RING_VERSION;
    ring->slot_count = slot_count;
    ring->timer_period = MAX(period, tick_period());
    ring->perf_period = beside_perf ? period : 0;
    ring->can_read_self = probe(try_reading_self) == 0;
    char *address = format_text("/proc/%d/fd/%d:%s", getpid(), descriptor, name);
    must(setenv(SAMPLE_RING_VARIABLE, address, true));
    free(address);

    struct inbox *inbox = must_have(mem_zalloc(sizeof *inbox));
    inbox->ring = ring;
    inbox->descriptor = descriptor;
    inbox->slot_count = slot_count;
    inbox->period = ring->timer_period;
    inbox->interval = MIN(slot_count * period / cpus, RING_TIME) / DRAINS_IN_RING;
    inbox->beside_perf = beside_perf;
    return inbox;
}

struct sample_ring *inbox_ring(const struct inbox *inbox)
{
    return inbox->ring;
}

int inbox_descriptor(const struct inbox *inbox)
{
    return inbox->descriptor;
}

uint64_t inbox_interval(const struct inbox *inbox)
{
    return inbox->interval;
}

static void post_name(struct collector *collector, const struct message *message, uint32_t tid,
                      const char *text)
{
    char name[SAMPLE_NAME_SIZE] = "";
    memcpy(name, text, sizeof name - 1);
    struct note note = {.stamp = message->stamp,
                        .kind = NOTE_NAME,
                        .pid = message->image.pid,
                        .tid = tid,
                        .size = sizeof name};
    collector_post(collector, &note, name);
}

/* We hear of an image that is not in the hosts' news with its first message. */
static void meet_image(struct inbox *inbox, struct collector *collector, const struct message *message)
{
    struct message_image image = message->image;
    struct hashmap_entry *entry = must_have(hashmap_add(&inbox->senders, image.pid));
    bool is_known = entry->pointer;
    struct sender *sender = entry->pointer = entry->pointer ?: must_have(mem_zalloc(sizeof *sender));
    if (sender->born != image.born) {
        /* An exec is dated early, since code may be stamped from before the library's constructor ran. */
        struct note note = {.stamp = image.parent ? image.born : MIN(sender->last_message + 1, image.born),
                            .kind = image.parent ? NOTE_FORK : NOTE_EXEC,
                            .pid = image.pid,
                            .fork.parent = image.parent};
        if (!image.is_announced && (is_known || image.parent))
            collector_post(collector, &note, NULL);
        post_name(collector, message, image.pid, image.name);
    }
    *sender = (struct sender){image.born, message->stamp};
}

static void name_thread(struct inbox *inbox, struct collector *collector, const struct message *message)
{
    struct thread_name name = {message->image.born, message->tid, ""};
    struct thread_name *known = &inbox->names[name.tid % NAME_CACHE_SIZE];
    memcpy(name.text, message->thread_name, sizeof name.text);
    if (*name.text && memcmp(known, &name, sizeof name) != 0)
        post_name(collector, message, name.tid, name.text);
    *known = name;
}

static void take_message(struct inbox *inbox, struct collector *collector, const struct message *message)
{
    if (!inbox->beside_perf)
        meet_image(inbox, collector, message);
    struct note note = {.stamp = message->stamp,
                        .kind = NOTE_SNAPSHOT,
                        .pid = message->image.pid,
                        .size = MIN(message->size, MESSAGE_CAPACITY)};
    if (message->kind == MESSAGE_SAMPLE) {
        name_thread(inbox, collector, message);
        note.kind = NOTE_SAMPLE;
        note.tid = message->tid;
        note.sample.weight = MIN(message->weight, inbox->period + SECOND);
        note.sample.walked = MIN(message->walked, align_down(note.size, sizeof(uint64_t)));
        note.sample.other = message->other;
        note.sample.stack_start = message->stack_start;
        note.sample.has_stack_top = message->has_stack_top;
        memcpy(note.sample.registers, message->registers, sizeof note.sample.registers);
    }
    collector_post(collector, &note, message->bytes);
}

void inbox_drain(struct inbox *inbox, struct collector *collector)
{
    struct sample_ring *ring = inbox->ring;
    struct {
        uint64_t stamp, index;
    } full[SAMPLE_RING_MAX_SLOTS];
    size_t count = 0;
    uint64_t now = monotonic_now();
    for (size_t index = 0; index < inbox->slot_count; index++) {
        /* Pairs with outbox_publish. */
        uint64_t state = atomic_load(&ring->states[index]);
        if (state == SLOT_FULL) {
            full[count].stamp = sample_ring_slot(ring, index)->stamp;
            full[count++].index = index;
        } else if (state != SLOT_FREE && state + ABANDONED < now) {
            atomic_compare_exchange_strong(&ring->states[index], &state, SLOT_FREE);
        }
    }
    sort_items(full, count, sizeof *full, compare_leading_u64);
    for (size_t i = 0; i < count; i++) {
        take_message(inbox, collector, sample_ring_slot(ring, full[i].index));
        /* Pairs with outbox_reserve. */
        atomic_store(&ring->states[full[i].index], SLOT_FREE);
    }
}

uint64_t inbox_close(struct inbox *inbox)
{
    struct sample_ring *ring = inbox->ring;
    ring->until = 0;
    uint64_t full = ring->dropped[DROP_FULL], blocked = ring->dropped[DROP_BLOCKED];
    uint64_t threads = ring->dropped[DROP_THREAD];
    if (full)
        say("dropped %" PRIu64 " samples that came faster than they could be unwound: lower -F", full);
    /* A few are the kernel catching up on its ticks. */
    if (blocked * inbox->period >= 100 * MILLISECOND)
        say("dropped %" PRIu64 " samples that came due while the program kept the sampler's signal blocked",
            blocked);
    if (threads)
        say("could not sample %" PRIu64 " threads: no timer (see ulimit -i), no memory, or a seccomp filter",
            threads);
    munmap(ring, ring_size(inbox->slot_count));
    close(inbox->descriptor);
    hashmap_each (entry, &inbox->senders)
        mem_free(entry->pointer);
    hashmap_free(&inbox->senders);
    mem_free(inbox);
    return full + blocked;
}
