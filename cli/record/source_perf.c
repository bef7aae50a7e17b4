/* Samples through perf_event_open, with an event for each CPU that the command's children inherit. It needs
 * no perf program and no more privilege than perf_event_paranoid 2. */
#include "cli/perf_records.h"
#include "cli/probe.h"
#include "cli/record/perf_buffers.h"
#include "cli/record/source.h"
#include "cli/record/takeovers.h"
#include "cli/terminal.h"
#include "hashmap.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

/* The DWARF number of each register that we ask for, in the order of perf's numbers. */
#if defined(__x86_64__)
#define REGISTER_MASK 0xff01ff
static const uint8_t dwarf_numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
#define DWARF_NUMBER(index) dwarf_numbers[index]
#else
#define REGISTER_MASK ((UINT64_C(1) << REGISTER_COUNT) - 1)
#define DWARF_NUMBER(index) (index)
#endif

/* Each sample takes the whole of its stack's room, so the stack shrinks with a buffer that must. */
enum { SAMPLES_IN_BUFFER = 16, LARGEST_STACK = 63 << 10 };

/* Each thread that ends takes up to a period of its time with it. New ones sample themselves once this many
 * have ended, and that may be one part in so many of all time. */
enum { FEW_EXITS = 16, TOLERATED_LOSS = 50 };

struct perf_sample {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time;
    uint64_t rest[]; /* with PERF_SAMPLE_READ a count; then a `struct perf_user_state` */
};

struct perf_user_state {
    uint64_t abi;
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_room;
    uint8_t stack[]; /* then how much of it was filled */
};

struct perf {
    struct source source;
    struct perf_buffers buffers;
    struct perf_events VEC(int) events;
    bool has_count;
    uint64_t clock_offset;
    struct takeovers takeovers;
    struct hashmap workers; /* the library's own threads, by tid */
    uint64_t samples, exits, lost;
    struct collector *collector; /* during a drain */
};

static int open_sampling_event(const struct perf *perf, pid_t pid, int cpu)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = perf->source.period,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER | (perf->has_count ? PERF_SAMPLE_READ : 0),
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = MIN(perf->buffers.size / SAMPLES_IN_BUFFER, LARGEST_STACK),
        .enable_on_exec = 1,
        .inherit = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .sample_id_all = 1,
    };
    return perf_open_event(attributes, pid, cpu);
}

static int try_event(void)
{
    int descriptor = open_sampling_event(&(struct perf){.source.period = MILLISECOND}, 0, -1);
    return descriptor < 0 ? descriptor : close(descriptor);
}

static int perf_check(void)
{
#ifdef SAMPLER_UNSUPPORTED
    return -ENOTSUP;
#endif
    return probe(try_event);
}

/* The kernel's stamps ignore a time namespace, and our clock does not. */
static uint64_t read_clock_offset(void)
{
    char line[80] = "", *rest;
    FILE *file = fopen("/proc/self/timens_offsets", "re");
    if (!file)
        return 0;
    /* The first line is the monotonic clock's, with seconds and nanoseconds. */
    const char *numbers = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    fclose(file);
    if (!numbers)
        return 0;
    uint64_t seconds = strtoll(numbers, &rest, 10);
    return seconds * SECOND + strtoull(rest, NULL, 10);
}

static struct source *perf_open(uint64_t period)
{
    struct perf_buffers buffers;
    int error = perf_buffers_open(&buffers);
    if (error) {
        errno = -error;
        return NULL;
    }
    long rate = probe_number("/proc/sys/kernel/perf_event_max_sample_rate", LONG_MAX);
    period = MAX(period, SECOND / MAX(rate, 1));
    struct inbox *inbox = inbox_check() ? NULL : inbox_open(period, true);
    struct perf *perf = must_have(mem_alloc(sizeof *perf));
    *perf = (struct perf){.source = {.kind = &perf_source, .period = period, .inbox = inbox},
                          .buffers = buffers,
                          .clock_offset = read_clock_offset(),
                          .takeovers.ring = inbox ? inbox_ring(inbox) : NULL};
    vec_each (buffer, &buffers.list)
        must(vec_push(&perf->source.waits, (struct pollfd){.fd = buffer->descriptor, .events = POLLIN}));
    return &perf->source;
}

/* At a switch between a thread and its parent the kernel swaps their events, so a child that ends takes along
 * the time that its parent has run up. It does not if samples hold the count, which Linux 6.12 allows; nor
 * for a parent with an event that its children do not inherit. */
static int perf_attach(struct source *source, pid_t command)
{
    struct perf *perf = (struct perf *)source;
    perf->has_count = true;
    vec_each (buffer, &perf->buffers.list) {
        int event = open_sampling_event(perf, command, buffer->cpu);
        if (event == -EINVAL && !perf->events.count) {
            perf->has_count = false;
            event = open_sampling_event(perf, command, buffer->cpu);
        }
        if (event < 0)
            return event;
        must(vec_push(&perf->events, event));
        int error = perf_buffer_connect(buffer, event);
        if (error)
            return error;
    }
    int own = perf->has_count
                  ? -1
                  : perf_open_event((struct perf_event_attr){.config = PERF_COUNT_SW_DUMMY}, command, -1);
    if (own >= 0)
        must(vec_push(&perf->events, own));
    return 0;
}

static void take_sample(struct perf *perf, const struct perf_sample *sample)
{
    struct note note = {.stamp = sample->time + perf->clock_offset,
                        .kind = NOTE_SAMPLE,
                        .pid = sample->pid,
                        .tid = sample->tid};
    perf->samples++;
    if (!range_holds(perf->source.window, note.stamp) || hashmap_find(&perf->workers, note.tid) ||
        takeovers_cover(&perf->takeovers, note.pid, note.tid, note.stamp))
        return;
    const struct perf_user_state *state = (const struct perf_user_state *)(sample->rest + perf->has_count);
    if (state->abi == PERF_SAMPLE_REGS_ABI_64 && state->stack_room) {
        for (size_t i = 0; i < REGISTER_COUNT; i++)
            note.sample.registers[DWARF_NUMBER(i)] = state->registers[i];
        note.sample.stack_start = note.sample.registers[REGISTER_SP];
        note.size = *(const uint64_t *)(state->stack + state->stack_room);
        note.sample.has_stack_top = note.size < state->stack_room;
    }
    note.sample.registers[REGISTER_PC] = sample->ip;
    note.sample.weight = perf->source.period;
    collector_post(perf->collector, &note, state->stack);
}

static void take_mmap(struct perf *perf, const struct perf_mmap2 *record, uint64_t stamp)
{
    struct note note = {
        .stamp = stamp, .kind = NOTE_MAPPING, .pid = record->pid, .size = strlen(record->path) + 1};
    note.map.mapping = (struct mapping){.range = {record->address, record->address + record->size},
                                        .shared = record->flags & MAP_SHARED,
                                        .offset = record->offset,
                                        .device = (uint64_t)record->major << 32 | record->minor,
                                        .inode = record->inode};
    collector_post(perf->collector, &note, record->path);
}

/* The built-in sampler leaves the library's worker out, and so do we. */
static void take_comm(struct perf *perf, const struct perf_comm *record, uint64_t stamp)
{
    struct note note = {.stamp = stamp, .kind = NOTE_EXEC, .pid = record->pid, .tid = record->tid};
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        takeovers_end(&perf->takeovers, record->tid, stamp);
        collector_post(perf->collector, &note, NULL);
    }
    if (record->tid != record->pid && strcmp(record->name, "jitspy") == 0) {
        must_have(hashmap_add(&perf->workers, record->tid));
        return;
    }
    note.kind = NOTE_NAME;
    note.size = strlen(record->name) + 1;
    collector_post(perf->collector, &note, record->name);
}

static void take_task(struct perf *perf, const struct perf_task *record, uint64_t stamp)
{
    struct note note = {.stamp = stamp, .pid = record->pid, .fork.parent = record->parent_pid};
    if (record->header.type == PERF_RECORD_EXIT) {
        note.kind = NOTE_EXIT;
        perf->exits++;
        hashmap_remove(&perf->workers, record->tid);
        takeovers_end(&perf->takeovers, record->tid, stamp);
    } else {
        note.kind = record->pid == record->parent_pid ? NOTE_THREAD : NOTE_FORK;
    }
    collector_post(perf->collector, &note, NULL);
}

static void take_record(void *context, const struct perf_event_header *header)
{
    struct perf *perf = context;
    if (header->type == PERF_RECORD_SAMPLE) {
        take_sample(perf, (const struct perf_sample *)header);
        return;
    }
    /* Records other than samples end with the time. */
    uint64_t stamp =
        perf->clock_offset + *(const uint64_t *)((const uint8_t *)header + header->size - sizeof stamp);
    if (header->type == PERF_RECORD_MMAP2)
        take_mmap(perf, (const struct perf_mmap2 *)header, stamp);
    else if (header->type == PERF_RECORD_COMM)
        take_comm(perf, (const struct perf_comm *)header, stamp);
    else if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT)
        take_task(perf, (const struct perf_task *)header, stamp);
    else if (header->type == PERF_RECORD_LOST)
        perf->lost += ((const struct perf_lost *)header)->count;
}

static void perf_drain(struct source *source, struct collector *collector)
{
    struct perf *perf = (struct perf *)source;
    perf->collector = collector;
    perf_buffers_drain(&perf->buffers, take_record, perf);
    if (source->inbox && perf->exits >= FEW_EXITS && perf->exits * TOLERATED_LOSS > perf->samples)
        inbox_ring(source->inbox)->wants_young = true;
}

static uint64_t perf_close(struct source *source)
{
    struct perf *perf = (struct perf *)source;
    uint64_t lost = perf->lost;
    if (lost)
        say("the kernel dropped %" PRIu64 " samples for want of room: lower -F, or raise ulimit -l", lost);
    vec_each (event, &perf->events)
        close(*event);
    vec_free(&perf->events);
    vec_free(&source->waits);
    perf_buffers_close(&perf->buffers);
    takeovers_free(&perf->takeovers);
    hashmap_free(&perf->workers);
    mem_free(perf);
    return lost;
}

const struct source_kind perf_source = {"perf", perf_check, perf_open, perf_attach, perf_drain, perf_close};
