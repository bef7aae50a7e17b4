/* Each image has a queue of its own, so that one that is about to end can go ahead of the others. */
#include "cli/record/image.h"

#include "cli/record/unwind/process.h"
#include "cli/recording/reader.h"
#include "cli/terminal.h"

#include <signal.h>
#include <unistd.h>

bool process_is_gone(uint32_t pid)
{
    return kill((pid_t)pid, 0) != 0 && errno == ESRCH;
}

void image_queue(struct program_image *image, struct note *note)
{
    struct notes *queue = &image->queue;
    must(vec_push(queue, note));
    size_t at = queue->count - 1;
    for (; at && queue->items[at - 1]->stamp > note->stamp; at--)
        queue->items[at] = queue->items[at - 1];
    queue->items[at] = note;
    image->context->queued_bytes += note->size;
    image->unheld += note->kind == NOTE_MAPPING;
    image->is_sampled |= note->kind == NOTE_SAMPLE;
}

void image_queue_mapping(struct program_image *image, uint64_t stamp, uint64_t seen,
                         const struct mapping *mapping)
{
    size_t size = strlen(mapping->path) + 1;
    struct note *note = must_have(mem_alloc(sizeof *note + size));
    *note = (struct note){
        .stamp = stamp, .kind = NOTE_MAPPING, .map = {.mapping = *mapping, .seen = seen}, .size = size};
    memcpy(note->bytes, mapping->path, size);
    image_queue(image, note);
}

struct program_image *image_open(struct image_context *context, uint32_t pid, uint64_t since,
                                 struct program_image *parent)
{
    struct program_image *image = must_have(mem_alloc(sizeof *image));
    *image = (struct program_image){
        context, pid, since, parent, .snapshot.since = since, .waits = {context->writer, .pid = pid}};
    if (parent) {
        struct note fork = {.stamp = since, .kind = NOTE_FORK, .fork.child = image};
        image_queue(parent, must_have(mem_copy(&fork, sizeof fork)));
    }
    return image;
}

bool image_is_done(const struct program_image *image)
{
    return image->has_ended && !image->queue.count && !image->parent;
}

void image_close(struct program_image *image)
{
    process_close(image->recorded);
    vec_each (note, &image->queue)
        mem_free(*note);
    vec_free(&image->queue);
    vec_free(&image->files);
    snapshot_free(&image->snapshot);
    waits_free(&image->waits);
    mem_free(image);
}

static void hold_file(struct program_image *image, struct note *note, uint32_t pid)
{
    if (note->kind != NOTE_MAPPING || note->map.is_held)
        return;
    note->map.mapping.path = (const char *)note->bytes;
    note->map.file =
        held_file_get(image->context->hosts, pid, &note->map.mapping, MAX(note->stamp, note->map.seen));
    note->map.is_held = true;
    image->unheld--;
    if (note->map.file)
        must(vec_push(&image->files, (struct held_mapping){note->map.file, note->map.mapping.range,
                                                           note->map.mapping.offset}));
}

void image_hold_files(struct program_image *image)
{
    /* A parent that has ended has left its mappings to its child. */
    for (struct program_image *owner = image; owner; owner = owner->parent)
        for (size_t i = 0; owner->unheld && i < owner->queue.count; i++)
            hold_file(owner, owner->queue.items[i], owner->has_ended ? image->pid : owner->pid);
}

void image_preserve_files(struct program_image *image)
{
    while (image->preserved < image->files.count)
        held_file_preserve(image->files.items[image->preserved++].file);
}

static struct recorded_process *open_process(struct program_image *image)
{
    if (!image->recorded)
        image->recorded =
            process_open(image->context->writer, image->context->hosts, image->pid, image->since);
    return image->recorded;
}

static void record_sample(struct program_image *image, const struct note *note)
{
    struct image_context *context = image->context;
    if (recording_size(context->writer) >= context->limit)
        return;
    size_t used = align_up(note->sample.walked, sizeof(uint64_t));
    struct range other = note->sample.other.range;
    struct code other_stack = {other.start, note->bytes + used, MIN(range_size(other), note->size - used)};
    used += other_stack.size;
    struct thread_sample sample = {.stamp = note->stamp,
                                   .weight = note->sample.weight,
                                   .tid = note->tid,
                                   .state = note->sample.state,
                                   .stack = {note->sample.stack_start, note->bytes + used, note->size - used},
                                   .other_stack = other_stack,
                                   .other_stack_pointer = note->sample.other.pointer,
                                   .has_stack_top = note->sample.has_stack_top,
                                   .walked = {0, note->bytes, note->sample.walked}};
    memcpy(sample.registers, note->sample.registers, sizeof sample.registers);
    if (sample.state == SAMPLE_WAITING) {
        waits_record(&image->waits, open_process(image), &sample, note->sample.call);
        return;
    }
    process_record_sample(open_process(image), &sample);
    waits_record_queued(&image->waits, image->recorded, &sample);
    context->weight += sample.weight;
}

/* A process that writes its own dump in a pid namespace names it by another pid than the one that perf tells.
 */
static void adopt_dump(const struct program_image *image, const char *path)
{
    const char *folder = recording_jit_folder(image->context->writer);
    uint32_t named_pid;
    if (strncmp(path, folder, strlen(folder)) != 0 || !path_to_pid(path, "jit-", ".dump", &named_pid) ||
        named_pid == image->pid)
        return;
    char *alias = format_text("%s/jit-%u.dump", folder, image->pid);
    if (link(path, alias) != 0 && errno != EEXIST)
        say("the generated code of process %u stays unnamed: cannot link %s: %s", image->pid, alias,
            strerror(errno));
    free(alias);
}

static bool is_copy_of(struct target *target, uint64_t address, const struct held_file *file, uint64_t offset)
{
    uint8_t mapped[4096], stored[sizeof mapped];
    int descriptor = held_file_open(held_file_number(file));
    bool is_read =
        descriptor >= 0 && pread(descriptor, stored, sizeof stored, (off_t)offset) == sizeof stored;
    if (descriptor >= 0)
        close(descriptor);
    return is_read && target_read_all(target, address, mapped, sizeof mapped) &&
           !memcmp(mapped, stored, sizeof mapped);
}

/* A program may move its own code to huge pages, at the same addresses. That code keeps its file. */
static void find_moved_code(struct program_image *image, struct note *note)
{
    enum { HUGE_PAGE = 2 << 20 };
    struct mapping *mapping = &note->map.mapping;
    if (note->map.file || (mapping->range.start | mapping->range.end) % HUGE_PAGE)
        return;
    vec_each (held, &image->files) {
        uint64_t start = mapping->range.start, offset = start - held->range.start + held->offset;
        bool adjoins = held->range.start <= mapping->range.end && start <= held->range.end;
        if (adjoins && is_copy_of(process_target(open_process(image)), start, held->file, offset)) {
            note->map.file = held->file;
            mapping->offset = offset;
        }
    }
}

static void record_mapping(struct program_image *image, struct note *note)
{
    hold_file(image, note, image->pid);
    find_moved_code(image, note);
    const struct mapping *mapping = &note->map.mapping;
    const struct held_file *file = note->map.file;
    if (!process_map(open_process(image), mapping->range, mapping->offset, file))
        return;
    /* A snapshot may show a parent's, left over from the fork. */
    if (!image->snapshot.taken)
        adopt_dump(image, mapping->path);
    recording_mapping(image->context->writer, note->stamp, image->pid, mapping->range, mapping->offset,
                      file ? held_file_path(file) : mapping->path, file ? held_file_number(file) : 0);
}

static bool is_needed(const struct program_image *image)
{
    if (image->is_sampled || (!image->has_ended && !process_is_gone(image->pid)))
        return true;
    vec_each (note, &image->queue)
        if ((*note)->kind == NOTE_FORK && is_needed((*note)->fork.child))
            return true;
    return false;
}

static void record_note(struct program_image *image, struct note *note)
{
    struct program_image *child = note->fork.child;
    if (note->kind == NOTE_SAMPLE)
        record_sample(image, note);
    else if (note->kind == NOTE_MAPPING)
        record_mapping(image, note);
    else if (note->kind == NOTE_STILL_WAITING)
        waits_prolong(&image->waits, note->tid, note->stamp, note->sample.weight);
    else if (note->kind == NOTE_QUEUED)
        waits_owe_queued(&image->waits, note->tid, note->sample.weight);
    else if (note->kind == NOTE_OUT_OF_SIGHT)
        waits_forget(&image->waits, note->tid);
    else if (is_needed(child))
        child->recorded = process_fork(open_process(image), child->pid, note->stamp);
}

void image_run(struct program_image *image, uint64_t until)
{
    struct notes *queue = &image->queue;
    if (!queue->count || queue->items[0]->stamp > until)
        return;
    if (image->parent)
        image_run(image->parent, image->since);
    bool is_wanted = is_needed(image);
    size_t done = 0;
    for (; done < queue->count && queue->items[done]->stamp <= until; done++) {
        struct note *note = queue->items[done];
        if (is_wanted)
            record_note(image, note);
        if (note->kind == NOTE_FORK)
            note->fork.child->parent = NULL;
        image->context->queued_bytes -= note->size;
        mem_free(note);
    }
    queue->count -= done;
    memmove(queue->items, queue->items + done, queue->count * sizeof *queue->items);
}

bool image_is_urgent(struct program_image *image)
{
    if (!image->is_sampled || image->parent)
        return false;
    /* The mappings that come before any sample show which runtime it is. */
    uint64_t until = 0;
    for (size_t i = 0; !image->recorded && i < image->queue.count; i++)
        if (image->queue.items[i]->kind != NOTE_MAPPING) {
            until = image->queue.items[i]->stamp - 1;
            break;
        }
    image_run(image, until);
    return image->recorded && process_is_urgent(image->recorded);
}
