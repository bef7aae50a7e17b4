/* A queue of notes in order of time, and the processes that they describe. */
#include "cli/record/collector.h"

#include "cli/record/unwind/process.h"
#include "cli/recording/reader.h"
#include "cli/terminal.h"
#include "jitdump.h"
#include "rangemap.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* New code is in its dump within 250 ms, and a new library in the built-in sampler's maps within 350. */
#define HOLD (450 * MILLISECOND)
#define SWEEP_INTERVAL (10 * SECOND)
enum { QUEUE_LIMIT = 256 << 20 };

struct process {
    struct recorded_process *recorded;
    unsigned extra_threads;
};

struct collector {
    struct recording_writer *writer;
    uint64_t period, limit, posted, next_sweep;
    struct notes VEC(struct note *) queue;
    size_t queued_bytes;
    struct rangemap processes; /* by pid */
    struct totals totals;
};

struct collector *collector_open(struct recording_writer *writer, uint64_t period, uint64_t limit)
{
    struct collector *collector = must_have(mem_zalloc(sizeof *collector));
    collector->writer = writer;
    collector->period = period;
    collector->limit = limit;
    return collector;
}

static struct process *add_process(struct collector *collector, uint64_t pid,
                                   struct recorded_process *recorded)
{
    struct process *process = must_have(mem_zalloc(sizeof *process));
    process->recorded = recorded;
    must(rangemap_insert(&collector->processes,
                         (struct range_entry){.range = {pid, pid + 1}, .pointer = process}));
    return process;
}

static struct process *get_process(struct collector *collector, uint64_t pid)
{
    const struct range_entry *entry = rangemap_at(&collector->processes, pid);
    return entry ? entry->pointer
                 : add_process(collector, pid, process_open(collector->writer, NULL, pid, 0));
}

static void forget_process(struct collector *collector, uint64_t pid)
{
    struct process *process = get_process(collector, pid);
    process_close(process->recorded);
    mem_free(process);
    rangemap_remove(&collector->processes, pid);
}

void collector_close(struct collector *collector)
{
    for (const struct range_entry *entry; (entry = rangemap_from(&collector->processes, 0));)
        forget_process(collector, entry->range.start);
    rangemap_free(&collector->processes);
    vec_each (note, &collector->queue)
        mem_free(*note);
    vec_free(&collector->queue);
    mem_free(collector);
}

void collector_post(struct collector *collector, const struct note *note, const void *bytes)
{
    struct note *copy = must_have(mem_alloc(sizeof *copy + note->size));
    *copy = *note;
    copy->order = collector->posted++;
    if (note->size)
        memcpy(copy->bytes, bytes, note->size);
    must(vec_push(&collector->queue, copy));
    collector->queued_bytes += note->size;
}

static void record_sample(struct collector *collector, const struct note *note)
{
    struct thread_sample sample = {.stamp = note->stamp,
                                   .weight = collector->period,
                                   .tid = note->tid,
                                   .stack = {note->stack_start, note->bytes, note->size}};
    memcpy(sample.registers, note->registers, sizeof sample.registers);
    process_record_sample(get_process(collector, note->pid)->recorded, &sample);
    collector->totals.samples++;
    collector->totals.bytes = recording_size(collector->writer);
}

/* A process in a pid namespace of its own names its dump by another pid than the one that perf tells. */
static void adopt_dump(struct collector *collector, uint32_t pid, const char *path)
{
    const char *folder = recording_jit_folder(collector->writer);
    uint32_t named_pid;
    if (strncmp(path, folder, strlen(folder)) != 0 || !path_to_pid(path, "jit-", ".dump", &named_pid) ||
        named_pid == pid)
        return;
    char *alias = format_text("%s/jit-%u.dump", folder, pid);
    if (link(path, alias) != 0 && errno != EEXIST)
        say("the generated code of process %u stays unnamed: cannot link %s: %s", pid, alias,
            strerror(errno));
    free(alias);
}

static void record_mapping(struct collector *collector, const struct note *note,
                           const struct message_mapping *mapping)
{
    enum map_change change = process_map(get_process(collector, note->pid)->recorded, mapping->range,
                                         mapping->offset, mapping->path, mapping->inode);
    if (change == MAPPING_SAME)
        return;
    /* A mapping that was seen in the making is no parent's, left over from a fork. */
    if (note->seen == note->stamp)
        adopt_dump(collector, note->pid, mapping->path);
    /* Between the two times a sample may belong to either file, so it gets the name of neither. */
    bool unsure = change == MAPPING_REPLACED && note->seen > note->stamp;
    if (unsure)
        recording_mapping(collector->writer, note->stamp, note->pid, mapping->range, 0, "");
    recording_mapping(collector->writer, unsure ? note->seen : note->stamp, note->pid, mapping->range,
                      mapping->offset, mapping->path);
}

/* The bytes come from a host's memory, which any bug there may have spoilt. */
static void record_maps(struct collector *collector, const struct note *note)
{
    for (size_t at = 0; note->size - at > sizeof(struct message_mapping);) {
        const struct message_mapping *mapping = (const struct message_mapping *)(note->bytes + at);
        if (mapping->size <= sizeof *mapping || mapping->size > note->size - at || mapping->size % 8 ||
            !memchr(mapping->path, 0, mapping->size - sizeof *mapping))
            return;
        if (mapping->range.start < mapping->range.end)
            record_mapping(collector, note, mapping);
        at += mapping->size;
    }
}

static void record_note(struct collector *collector, const struct note *note)
{
    switch (note->kind) {
    case NOTE_SAMPLE:
        if (collector->totals.bytes < collector->limit)
            record_sample(collector, note);
        break;
    case NOTE_MAPS:
        record_maps(collector, note);
        break;
    case NOTE_NAME:
        recording_thread(collector->writer, note->stamp, note->pid, note->tid, (const char *)note->bytes);
        break;
    case NOTE_FORK:
        forget_process(collector, note->pid);
        add_process(collector, note->pid,
                    process_fork(get_process(collector, note->parent)->recorded, note->pid, note->stamp));
        recording_fork(collector->writer, note->stamp, note->pid, note->parent);
        break;
    case NOTE_EXEC:
        forget_process(collector, note->pid);
        add_process(collector, note->pid, process_open(collector->writer, NULL, note->pid, note->stamp));
        recording_exec(collector->writer, note->stamp, note->pid);
        break;
    case NOTE_THREAD:
        get_process(collector, note->pid)->extra_threads++;
        break;
    case NOTE_EXIT:
        if (!get_process(collector, note->pid)->extra_threads--)
            forget_process(collector, note->pid);
        break;
    }
}

/* Every process makes a dump, and in a build nearly all end with just a header and CODE_CLOSE. */
static void remove_empty_dumps(const struct collector *collector)
{
    DIR *folder = opendir(recording_jit_folder(collector->writer));
    if (!folder)
        return;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
            status.st_size == JITDUMP_HEADER_SIZE + JITDUMP_PREFIX_SIZE)
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

static void sweep(struct collector *collector, uint64_t now)
{
    collector->next_sweep = now + SWEEP_INTERVAL;
    remove_empty_dumps(collector);
}

static int compare_notes(const void *left, const void *right)
{
    const struct note *a = *(struct note *const *)left, *b = *(struct note *const *)right;
    return a->stamp != b->stamp ? compare_leading_u64(&a->stamp, &b->stamp)
                                : compare_leading_u64(&a->order, &b->order);
}

struct totals collector_work(struct collector *collector, uint64_t now)
{
    struct notes *queue = &collector->queue;
    vec_sort(queue, compare_notes);
    size_t done = 0;
    for (; done < queue->count; done++) {
        struct note *note = queue->items[done];
        if (now != NEVER && note->stamp + HOLD > now && collector->queued_bytes <= QUEUE_LIMIT)
            break;
        record_note(collector, note);
        collector->queued_bytes -= note->size;
        mem_free(note);
    }
    if (done) {
        queue->count -= done;
        memmove(queue->items, queue->items + done, queue->count * sizeof *queue->items);
        recording_flush(collector->writer);
    }
    if (now >= collector->next_sweep)
        sweep(collector, now);
    return collector->totals;
}
