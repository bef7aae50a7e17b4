/* Samples through perf_event_open, with no perf program: turns the kernel's records into notes. */
#include "cli/perf_records.h"
#include "cli/probe.h"
#include "cli/record/outside/visit.h"
#include "cli/record/perf_events.h"
#include "cli/record/perf_pause.h"
#include "cli/record/source.h"
#include "cli/record/takeovers.h"
#include "cli/terminal.h"
#include "hashmap.h"
#include "os/time_namespace.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>

/* Each thread that ends takes up to a period of its time with it. New ones sample themselves once this many
 * have ended, and that may be one part in so many of all time. */
enum { FEW_EXITS = 16, TOLERATED_LOSS = 50 };

struct perf {
    struct source source;
    struct perf_buffers buffers;
    struct perf_events events;
    struct perf_pause pause;
    uint64_t clock_offset; /* the kernel's stamps ignore a time namespace, and our clock does not */
    struct takeovers takeovers;
    struct hashmap workers;        /* the library's own threads, by tid */
    struct task_ids extra_threads; /* that we have attached to, and not yet told of: the pid of each */
    uint64_t time, exits, lost;
    struct collector *collector; /* during a drain */
};

static int perf_check(void)
{
#ifdef SAMPLER_UNSUPPORTED
    return -ENOTSUP;
#endif
    return probe(perf_events_try);
}

static struct source *open_kind(const struct source_kind *kind, uint64_t period)
{
    struct perf_buffers buffers;
    int error = perf_buffers_open(&buffers);
    if (error) {
        errno = -error;
        return NULL;
    }
    long rate = probe_number("/proc/sys/kernel/perf_event_max_sample_rate", LONG_MAX);
    period = MAX(period, SECOND / MAX(rate, 1));
    struct inbox *inbox = kind != &perf_source || inbox_check() ? NULL : inbox_open(period, true);
    struct perf *perf = must_have(mem_alloc(sizeof *perf));
    *perf = (struct perf){.source = {.kind = kind, .period = period, .inbox = inbox},
                          .buffers = buffers,
                          .clock_offset = time_namespace_offset("/proc/self"),
                          .takeovers.ring = inbox ? inbox_ring(inbox) : NULL};
    vec_each (buffer, &buffers.list)
        must(vec_push(&perf->source.waits, (struct pollfd){.fd = buffer->descriptor, .events = POLLIN}));
    return &perf->source;
}

static struct source *perf_open(uint64_t period)
{
    return open_kind(&perf_source, period);
}

static struct source *perf_open_attached(uint64_t period)
{
    return open_kind(&attached_perf_source, period);
}

static int attach_to_member(struct perf *perf, const struct family_member *member)
{
    size_t count = 0;
    hashmap_each (entry, &member->threads) {
        if (visit_is_worker(entry->pointer))
            must_have(hashmap_add(&perf->workers, entry->key));
        int error = perf_events_attach(&perf->events, &perf->buffers, (pid_t)entry->key, perf->source.period);
        if (error && error != -ESRCH)
            return error;
        if (!error && count++)
            must(vec_push(&perf->extra_threads, member->pid));
    }
    return 0;
}

static int perf_attach_to_family(struct source *source, pid_t root)
{
    vec_each (member, &poller_family(source->poller)->members) {
        int error = attach_to_member((struct perf *)source, *member);
        if (error && ((*member)->pid == (uint32_t)root || error != -EACCES))
            return error;
    }
    return 0;
}

static int perf_attach(struct source *source, pid_t command)
{
    struct perf *perf = (struct perf *)source;
    return perf_events_open(&perf->events, &perf->buffers, command, source->period);
}

static void take_sample(struct perf *perf, const struct perf_sample *sample)
{
    struct note note = {.stamp = sample->time + perf->clock_offset,
                        .kind = NOTE_SAMPLE,
                        .pid = sample->pid,
                        .tid = sample->tid};
    bool is_slow = sample->period > perf->source.period;
    if ((is_slow && !range_holds(perf->pause.span, note.stamp)) || hashmap_find(&perf->workers, note.tid))
        return;
    perf->time += sample->period;
    bool is_spare = takeovers_cover(&perf->takeovers, note.pid, note.tid, note.stamp, is_slow);
    perf_pause_note(&perf->pause, note.stamp, is_spare);
    if (is_spare || !range_holds(perf->source.window, note.stamp))
        return;
    struct code stack =
        perf_sample_state(&perf->events, sample, note.sample.registers, &note.sample.has_stack_top);
    note.sample.weight = sample->period;
    note.sample.stack_start = stack.address;
    note.size = stack.size;
    collector_post(perf->collector, &note, stack.bytes);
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
        perf_pause_note(&perf->pause, stamp, false);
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
    vec_each (pid, &perf->extra_threads)
        collector_post(collector, &(struct note){.kind = NOTE_THREAD, .pid = *pid}, NULL);
    vec_free(&perf->extra_threads);
    perf_buffers_drain(&perf->buffers, take_record, perf);
    bool was_paused = perf->pause.span.end == NEVER;
    if (perf_pause_decide(&perf->pause, monotonic_now()) != was_paused)
        perf_events_pause(&perf->events, !was_paused);
    if (source->inbox && perf->exits >= FEW_EXITS &&
        perf->exits * source->period * TOLERATED_LOSS > perf->time)
        inbox_ring(source->inbox)->wants_young = true;
}

static uint64_t perf_close(struct source *source)
{
    struct perf *perf = (struct perf *)source;
    uint64_t lost = perf->lost;
    if (lost)
        say("the kernel dropped %" PRIu64 " samples for want of room: lower -F, or raise ulimit -l", lost);
    perf_events_close(&perf->events);
    vec_free(&source->waits);
    perf_buffers_close(&perf->buffers);
    vec_free(&perf->extra_threads);
    takeovers_free(&perf->takeovers);
    hashmap_free(&perf->workers);
    mem_free(perf);
    return lost;
}

const struct source_kind perf_source = {"perf",     perf_check, perf_open, perf_attach,
                                        perf_drain, perf_close, true};
const struct source_kind attached_perf_source = {
    "perf", perf_check, perf_open_attached, perf_attach_to_family, perf_drain, perf_close, true};
