/* The recorder's side of the sample ring. It is System V memory, which takes no descriptor in the host, is
 * reached from any mount or pid namespace, and vanishes with its last user. */
#include "cli/probe.h"
#include "cli/record/source.h"
#include "cli/terminal.h"
#include "rangemap.h"

#include <inttypes.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* The ring holds this much of all CPUs' samples. */
#define RING_TIME (500 * MILLISECOND)
/* A writer that has held a slot for this long was killed in the act. */
#define ABANDONED (10 * SECOND)
enum { MIN_SLOTS = 256, NAME_CACHE_SIZE = 1024 };

struct image {
    uint64_t born;
    uint64_t last_message, last_maps;
};

struct thread_name {
    uint64_t born, tid;
    char text[SAMPLE_NAME_SIZE];
};

struct builtin {
    struct source source;
    struct sample_ring *ring;
    size_t slot_count;      /* our own copy: hosts can write to the ring */
    struct rangemap images; /* by pid */
    struct thread_name names[NAME_CACHE_SIZE];
};

uint64_t builtin_shortest_period(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return nanoseconds(tick);
}

static struct sample_ring *create_segment(size_t slot_count, int *segment)
{
    *segment = shmget(IPC_PRIVATE, (slot_count + 1) * SAMPLE_SLOT_SIZE, IPC_CREAT | SHM_NORESERVE | 0600);
    if (*segment < 0)
        return NULL;
    void *memory = shmat(*segment, NULL, 0);
    int error = errno;
    /* Linux lets others attach to a removed segment for as long as anyone has it. */
    shmctl(*segment, IPC_RMID, NULL);
    errno = error;
    return (intptr_t)memory == -1 ? NULL : memory;
}

static int try_segment(void)
{
    int segment;
    struct sample_ring *ring = create_segment(0, &segment);
    return ring ? shmdt(ring) : -errno;
}

static int builtin_check(void)
{
#ifdef SAMPLER_UNSUPPORTED
    return -ENOTSUP;
#endif
    return probe(try_segment);
}

static int try_reading_self(void)
{
    char from = 1, to = 0;
    return process_vm_readv(getpid(), &(struct iovec){&to, 1}, 1, &(struct iovec){&from, 1}, 1, 0) == 1
               ? 0
               : -EPERM;
}

static size_t wanted_slots(uint64_t period)
{
    cpu_set_t cpus;
    size_t count = sched_getaffinity(0, sizeof cpus, &cpus) ? SAMPLE_RING_MAX_SLOTS : CPU_COUNT(&cpus);
    return MIN(MAX(count * RING_TIME / period, MIN_SLOTS), SAMPLE_RING_MAX_SLOTS);
}

static struct source *builtin_open(uint64_t period)
{
    period = MAX(period, builtin_shortest_period());
    int segment;
    size_t slot_count = wanted_slots(period);
    struct sample_ring *ring = create_segment(slot_count, &segment);
    if (!ring)
        return NULL;
    ring->cookie = monotonic_now();
    ring->version = SAMPLE_RING_VERSION;
    ring->slot_count = slot_count;
    ring->period = period;
    ring->can_read_self = probe(try_reading_self) == 0;
    char *address = format_text("%d:%" PRIu64, segment, ring->cookie);
    must(setenv(SAMPLE_RING_VARIABLE, address, true));
    free(address);

    struct builtin *builtin = must_have(mem_zalloc(sizeof *builtin));
    builtin->source = (struct source){.kind = &builtin_source, .period = period};
    builtin->ring = ring;
    builtin->slot_count = slot_count;
    return &builtin->source;
}

static int builtin_attach(struct source *source, pid_t command, struct range window)
{
    (void)command;
    struct sample_ring *ring = ((struct builtin *)source)->ring;
    ring->from = window.start;
    ring->until = window.end;
    return 0;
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

/* We hear of an image with its first sample, so processes that take none cost nothing. */
static struct image *meet_image(struct builtin *builtin, struct collector *collector,
                                const struct message *message)
{
    uint64_t pid = message->image.pid, born = message->image.born;
    const struct range_entry *entry = rangemap_at(&builtin->images, pid);
    struct image *image = entry ? entry->pointer : must_have(mem_zalloc(sizeof *image));
    if (!entry)
        must(rangemap_insert(&builtin->images,
                             (struct range_entry){.range = {pid, pid + 1}, .pointer = image}));
    if (image->born == born)
        return image;

    /* An exec is dated early, since code may be stamped from before the library's constructor ran. */
    struct note note = {.stamp = born, .kind = NOTE_FORK, .pid = pid, .parent = message->image.parent};
    if (!note.parent)
        note = (struct note){.stamp = MIN(image->last_message + 1, born), .kind = NOTE_EXEC, .pid = pid};
    if (entry || note.parent)
        collector_post(collector, &note, NULL);
    post_name(collector, message, pid, message->image.name);
    *image = (struct image){.born = born, .last_maps = born};
    return image;
}

static void take_sample(struct builtin *builtin, struct collector *collector, const struct message *message,
                        struct note note)
{
    struct thread_name name = {message->image.born, message->tid, ""};
    struct thread_name *known = &builtin->names[message->tid % NAME_CACHE_SIZE];
    memcpy(name.text, message->thread_name, sizeof name.text);
    if (memcmp(known, &name, sizeof name) != 0)
        post_name(collector, message, message->tid, name.text);
    *known = name;

    note.kind = NOTE_SAMPLE;
    note.tid = message->tid;
    note.stack_start = message->stack_start;
    memcpy(note.registers, message->registers, sizeof note.registers);
    collector_post(collector, &note, message->bytes);
}

static void take_message(struct builtin *builtin, struct collector *collector, const struct message *message)
{
    struct image *image = meet_image(builtin, collector, message);
    size_t size = message->size;
    struct note note = {
        .stamp = message->stamp, .pid = message->image.pid, .size = MIN(size, MESSAGE_CAPACITY)};
    image->last_message = message->stamp;
    if (message->kind == MESSAGE_SAMPLE) {
        take_sample(builtin, collector, message, note);
        return;
    }
    note.kind = NOTE_MAPS;
    note.stamp = image->last_maps;
    note.seen = image->last_maps = message->stamp;
    collector_post(collector, &note, message->bytes);
}

static void builtin_drain(struct source *source, struct collector *collector)
{
    struct builtin *builtin = (struct builtin *)source;
    struct sample_ring *ring = builtin->ring;
    struct {
        uint64_t stamp, index;
    } full[SAMPLE_RING_MAX_SLOTS];
    size_t count = 0;
    uint64_t now = monotonic_now();
    source->timers = ring->threads;
    for (size_t index = 0; index < builtin->slot_count; index++) {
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
        take_message(builtin, collector, sample_ring_slot(ring, full[i].index));
        /* Pairs with outbox_claim. */
        atomic_store(&ring->states[full[i].index], SLOT_FREE);
    }
}

static uint64_t builtin_close(struct source *source)
{
    struct builtin *builtin = (struct builtin *)source;
    struct sample_ring *ring = builtin->ring;
    ring->until = 0;
    uint64_t full = ring->dropped[DROP_FULL], blocked = ring->dropped[DROP_BLOCKED];
    uint64_t threads = ring->dropped[DROP_THREAD];
    if (full)
        say("dropped %" PRIu64 " samples that came faster than they could be unwound: lower -F", full);
    /* A few are the kernel catching up on its ticks. */
    if (blocked * source->period >= 100 * MILLISECOND)
        say("dropped %" PRIu64 " samples that came due while the program kept the sampler's signal blocked",
            blocked);
    if (threads)
        say("could not sample %" PRIu64 " threads: no timer (see ulimit -i), no memory, or a seccomp filter",
            threads);
    shmdt(ring);
    rangemap_each (entry, &builtin->images, ALL_ADDRESSES)
        mem_free(entry->pointer);
    rangemap_free(&builtin->images);
    mem_free(builtin);
    return full + blocked;
}

const struct source_kind builtin_source = {"builtin",      builtin_check, builtin_open,
                                           builtin_attach, builtin_drain, builtin_close};
