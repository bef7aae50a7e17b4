/* Samples through perf_event_open, with an event for each CPU that the command's children inherit. It needs
 * no perf program and no more privilege than perf_event_paranoid 2. */
#include "cli/perf_records.h"
#include "cli/probe.h"
#include "cli/record/source.h"
#include "cli/terminal.h"
#include "rangemap.h"

#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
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

enum {
    /* Each sample takes the whole of its stack's room, so the stack shrinks with a buffer that must. */
    LARGEST_BUFFER = 4 << 20,
    SMALLEST_BUFFER = 128 << 10,
    SAMPLES_IN_BUFFER = 16,
    LARGEST_STACK = 63 << 10,
};

struct sample {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time, abi;
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack_room;
    uint8_t stack[]; /* then how much of it was filled */
};

struct perf {
    struct source source;
    struct buffers VEC(struct perf_event_mmap_page *) buffers; /* one for each of source.waits */
    size_t buffer_size;
    struct range window;
    struct rangemap workers; /* the library's own threads, by tid */
    uint64_t lost;
};

static int open_event(pid_t pid, int cpu, uint64_t period, size_t buffer_size)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = MIN(buffer_size / SAMPLES_IN_BUFFER, LARGEST_STACK),
        .disabled = 1,
        .enable_on_exec = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = buffer_size / 4,
    };
    long descriptor = syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return descriptor < 0 ? -errno : (int)descriptor;
}

static int try_event(void)
{
    int descriptor = open_event(0, -1, MILLISECOND, SMALLEST_BUFFER);
    return descriptor < 0 ? descriptor : close(descriptor);
}

static int perf_check(void)
{
#ifdef SAMPLER_UNSUPPORTED
    return -ENOTSUP;
#endif
    return probe(try_event);
}

static struct source *perf_open(uint64_t period)
{
    long rate = probe_number("/proc/sys/kernel/perf_event_max_sample_rate", LONG_MAX);
    struct perf *perf = must_have(mem_zalloc(sizeof *perf));
    perf->source = (struct source){.kind = &perf_source, .period = MAX(period, SECOND / MAX(rate, 1))};
    return &perf->source;
}

static void close_events(struct perf *perf)
{
    vec_each (buffer, &perf->buffers)
        munmap(*buffer, getpagesize() + perf->buffer_size);
    vec_each (wait, &perf->source.waits)
        close(wait->fd);
    vec_free(&perf->buffers);
    vec_free(&perf->source.waits);
}

static int open_events(struct perf *perf, pid_t command)
{
    for (int cpu = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        int descriptor = open_event(command, cpu, perf->source.period, perf->buffer_size);
        if (descriptor == -ENODEV) /* the CPU is offline */
            continue;
        if (descriptor < 0)
            return descriptor;
        must(vec_push(&perf->source.waits, (struct pollfd){.fd = descriptor, .events = POLLIN}));
        void *buffer =
            mmap(NULL, getpagesize() + perf->buffer_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (buffer == MAP_FAILED)
            return -ENOBUFS;
        must(vec_push(&perf->buffers, buffer));
    }
    return 0;
}

/* A user may lock only so much memory, less what their other recordings hold. */
static int perf_attach(struct source *source, pid_t command, struct range window)
{
    struct perf *perf = (struct perf *)source;
    perf->window = window;
    for (perf->buffer_size = LARGEST_BUFFER;; perf->buffer_size /= 2) {
        int error = open_events(perf, command);
        if (error != -ENOBUFS || perf->buffer_size == SMALLEST_BUFFER)
            return error;
        close_events(perf);
    }
}

static void take_sample(struct perf *perf, struct collector *collector, const struct sample *sample)
{
    if (!range_holds(perf->window, sample->time) || rangemap_at(&perf->workers, sample->tid))
        return;
    struct note note = {.stamp = sample->time, .kind = NOTE_SAMPLE, .pid = sample->pid, .tid = sample->tid};
    if (sample->abi == PERF_SAMPLE_REGS_ABI_64 && sample->stack_room) {
        for (size_t i = 0; i < REGISTER_COUNT; i++)
            note.registers[DWARF_NUMBER(i)] = sample->registers[i];
        note.stack_start = note.registers[REGISTER_SP];
        note.size = *(const uint64_t *)(sample->stack + sample->stack_room);
    }
    note.registers[REGISTER_PC] = sample->ip;
    collector_post(collector, &note, sample->stack);
}

static void take_mmap(struct collector *collector, const struct perf_mmap2 *record, uint64_t stamp)
{
    size_t length = strlen(record->path), size = align_up(sizeof(struct message_mapping) + length + 1, 8);
    struct message_mapping *mapping = must_have(mem_zalloc(size));
    *mapping = (struct message_mapping){
        {record->address, record->address + record->size}, record->offset, record->inode, size};
    memcpy(mapping->path, record->path, length + 1);
    struct note note = {.stamp = stamp, .kind = NOTE_MAPS, .pid = record->pid, .seen = stamp, .size = size};
    collector_post(collector, &note, mapping);
    mem_free(mapping);
}

/* The built-in sampler leaves the library's worker out, and so do we. */
static void take_comm(struct perf *perf, struct collector *collector, const struct perf_comm *record,
                      uint64_t stamp)
{
    struct note note = {.stamp = stamp, .kind = NOTE_EXEC, .pid = record->pid, .tid = record->tid};
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        collector_post(collector, &note, NULL);
    if (record->tid != record->pid && strcmp(record->name, "jitspy") == 0) {
        must(rangemap_assign(&perf->workers, (struct range_entry){.range = {record->tid, record->tid + 1}}));
        return;
    }
    note.kind = NOTE_NAME;
    note.size = strlen(record->name) + 1;
    collector_post(collector, &note, record->name);
}

static void take_task(struct perf *perf, struct collector *collector, const struct perf_task *record)
{
    struct note note = {.stamp = record->time, .pid = record->pid, .parent = record->parent_pid};
    if (record->header.type == PERF_RECORD_EXIT) {
        note.kind = NOTE_EXIT;
        rangemap_remove(&perf->workers, record->tid);
    } else {
        note.kind = record->pid == record->parent_pid ? NOTE_THREAD : NOTE_FORK;
    }
    collector_post(collector, &note, NULL);
}

static void take_record(struct perf *perf, struct collector *collector,
                        const struct perf_event_header *header)
{
    /* Records other than samples end with the time. */
    uint64_t stamp = *(const uint64_t *)((const uint8_t *)header + header->size - sizeof stamp);
    if (header->type == PERF_RECORD_SAMPLE)
        take_sample(perf, collector, (const struct sample *)header);
    else if (header->type == PERF_RECORD_MMAP2)
        take_mmap(collector, (const struct perf_mmap2 *)header, stamp);
    else if (header->type == PERF_RECORD_COMM)
        take_comm(perf, collector, (const struct perf_comm *)header, stamp);
    else if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT)
        take_task(perf, collector, (const struct perf_task *)header);
    else if (header->type == PERF_RECORD_LOST)
        perf->lost += ((const struct perf_lost *)header)->count;
}

static void drain_buffer(struct perf *perf, struct collector *collector, struct perf_event_mmap_page *page)
{
    static uint64_t joined[(UINT16_MAX + 1) / sizeof(uint64_t)];
    const uint8_t *data = (const uint8_t *)page + getpagesize();
    /* These two pair with the kernel's store of the head and its load of the tail. */
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = page->data_tail; tail < head;) {
        size_t offset = tail % perf->buffer_size, before_end = perf->buffer_size - offset;
        const struct perf_event_header *header = (const struct perf_event_header *)(data + offset);
        size_t size = header->size;
        if (size > before_end) {
            memcpy(joined, header, before_end);
            memcpy((uint8_t *)joined + before_end, data, size - before_end);
            header = (const struct perf_event_header *)joined;
        }
        take_record(perf, collector, header);
        tail += size;
    }
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

static void perf_drain(struct source *source, struct collector *collector)
{
    struct perf *perf = (struct perf *)source;
    vec_each (buffer, &perf->buffers)
        drain_buffer(perf, collector, *buffer);
}

static uint64_t perf_close(struct source *source)
{
    struct perf *perf = (struct perf *)source;
    uint64_t lost = perf->lost;
    if (lost)
        say("the kernel dropped %" PRIu64 " samples for want of room: lower -F, or raise ulimit -l", lost);
    close_events(perf);
    rangemap_free(&perf->workers);
    mem_free(perf);
    return lost;
}

const struct source_kind perf_source = {"perf", perf_check, perf_open, perf_attach, perf_drain, perf_close};
