/* Puts notes in order of time, and hands each to the image that it belongs to. */
#include "cli/record/collector.h"

#include "cli/record/file_search.h"
#include "cli/record/image.h"
#include "cli/terminal.h"
#include "hashmap.h"
#include "jitdump.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#define SWEEP_INTERVAL (10 * SECOND)
enum { QUEUE_LIMIT = 256 << 20 };

struct collector {
    struct image_context context;
    bool follows_tasks;
    uint64_t posted, next_sweep;
    struct notes unsorted;
    struct images VEC(struct program_image *) images;
    struct hashmap running; /* those of them that have not ended, by pid */
};

struct collector *collector_open(struct recording_writer *writer, struct hosts *hosts, uint64_t limit,
                                 bool follows_tasks)
{
    struct collector *collector = must_have(mem_alloc(sizeof *collector));
    *collector = (struct collector){.context = {.writer = writer, .hosts = hosts, .limit = limit},
                                    .follows_tasks = follows_tasks};
    return collector;
}

uint64_t collector_close(struct collector *collector)
{
    uint64_t weight = collector->context.weight;
    vec_each (image, &collector->images)
        image_close(*image);
    vec_each (note, &collector->unsorted)
        mem_free(*note);
    vec_free(&collector->images);
    vec_free(&collector->unsorted);
    hashmap_free(&collector->running);
    mem_free(collector);
    return weight;
}

void collector_post(struct collector *collector, const struct note *note, const void *bytes)
{
    struct note *copy = must_have(mem_alloc(sizeof *copy + note->size));
    *copy = *note;
    copy->order = collector->posted++;
    if (note->size)
        memcpy(copy->bytes, bytes, note->size);
    must(vec_push(&collector->unsorted, copy));
    if (note->kind != NOTE_SAMPLE)
        return;
    size_t skipped = MIN(align_up(note->sample.walked, sizeof(uint64_t)), note->size);
    struct code stacks = {note->sample.stack_start, copy->bytes + skipped, note->size - skipped};
    hosts_note_sample(collector->context.hosts, note->pid, note->sample.registers[REGISTER_PC], stacks);
}

static void end_image(struct collector *collector, uint32_t pid)
{
    struct program_image *image = hashmap_pointer(&collector->running, pid);
    if (image)
        image->has_ended = true;
    hashmap_remove(&collector->running, pid);
}

static struct program_image *begin_image(struct collector *collector, uint32_t pid, uint64_t since,
                                         struct program_image *parent)
{
    end_image(collector, pid);
    struct program_image *image = image_open(&collector->context, pid, since, parent);
    must(vec_push(&collector->images, image));
    must(hashmap_put(&collector->running, (struct hashmap_entry){pid, {image}}));
    return image;
}

static struct program_image *get_image(struct collector *collector, uint32_t pid)
{
    return hashmap_pointer(&collector->running, pid) ?: begin_image(collector, pid, 0, NULL);
}

/* The kernel takes perf's events from a process that gains a privilege, and tells that as an exit. */
static void explain_if_alive(uint32_t pid)
{
    enum { PF_EXITING = 4 };
    char *path = format_text("/proc/%u/stat", pid), text[256] = "";
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return;
    char *name = fgets(text, sizeof text, file) ? strchr(text, '(') : NULL, *rest = strrchr(text, ')');
    fclose(file);
    char flags[16];
    if (!name || !rest || sscanf(rest, ") %*c %*s %*s %*s %*s %*s %15s", flags) != 1 ||
        strtoul(flags, NULL, 10) & PF_EXITING)
        return;
    *rest = '\0';
    char *clean = clean_text(name + 1);
    say("lost process %u (%s) and its children: the kernel lets no one sample a program that is setuid, "
        "setgid or unreadable, or has capabilities. Record as the user that it runs as",
        pid, clean);
    free(clean);
}

/* perf goes on sampling an interpreter that a process of its has started. */
static bool is_spare(struct program_image *image, const struct note *note)
{
    if (note->kind != NOTE_SAMPLE || note->sample.state != SAMPLE_RUNNING)
        return false;
    image->is_stopped_for_samples |= note->sample.is_from_stop;
    return image->is_stopped_for_samples && !note->sample.is_from_stop;
}

/* Takes over `note`. */
static void route(struct collector *collector, struct note *note)
{
    struct recording_writer *writer = collector->context.writer;
    uint32_t pid = note->pid;
    struct program_image *image = NULL;
    switch (note->kind) {
    case NOTE_SAMPLE:
    case NOTE_MAPPING:
        image = get_image(collector, pid);
        if (is_spare(image, note))
            break;
        image->last_note = note->stamp;
        image->snapshot.is_stale = !collector->follows_tasks;
        image_queue(image, note);
        return;
    case NOTE_STILL_WAITING:
    case NOTE_QUEUED:
    case NOTE_OUT_OF_SIGHT:
        if (!(image = hashmap_pointer(&collector->running, pid)))
            break;
        image_queue(image, note);
        return;
    case NOTE_SNAPSHOT:
        snapshot_take_message(get_image(collector, pid), note->stamp, note->bytes, note->size);
        break;
    case NOTE_NAME:
        recording_thread(writer, note->stamp, pid, note->tid, (const char *)note->bytes);
        break;
    case NOTE_FORK:
        image = get_image(collector, note->fork.parent);
        /* A brief child ends unannounced, and has only its parent's list. */
        image->snapshot.is_stale = !collector->follows_tasks;
        begin_image(collector, pid, note->stamp, image);
        recording_fork(writer, note->stamp, pid, note->fork.parent);
        break;
    case NOTE_EXEC:
        begin_image(collector, pid, note->stamp, NULL);
        recording_exec(writer, note->stamp, pid);
        break;
    case NOTE_THREAD:
        get_image(collector, pid)->extra_threads++;
        break;
    case NOTE_EXIT:
        if (!get_image(collector, pid)->extra_threads--) {
            end_image(collector, pid);
            explain_if_alive(pid);
        }
        break;
    }
    mem_free(note);
}

static int compare_notes(const void *left, const void *right)
{
    const struct note *a = *(struct note *const *)left, *b = *(struct note *const *)right;
    return a->stamp != b->stamp ? compare_leading_u64(&a->stamp, &b->stamp)
                                : compare_leading_u64(&a->order, &b->order);
}

/* A later note may follow from one that another CPU has yet to hand in. */
static void route_until(struct collector *collector, uint64_t now)
{
    struct notes *notes = &collector->unsorted;
    if (!notes->count)
        return;
    vec_sort(notes, compare_notes);
    size_t done = 0;
    while (done < notes->count && notes->items[done]->stamp <= now)
        route(collector, notes->items[done++]);
    notes->count -= done;
    memmove(notes->items, notes->items + done, notes->count * sizeof *notes->items);
}

void collector_hear(struct collector *collector, const struct host_news *news, uint64_t now)
{
    if ((news->kind == HOST_STARTED || news->kind == HOST_ATTACHED) && !collector->follows_tasks) {
        struct note note = {.stamp = news->stamp,
                            .kind = news->parent ? NOTE_FORK : NOTE_EXEC,
                            .pid = news->pid,
                            .fork.parent = news->parent};
        collector_post(collector, &note, NULL);
    }
    route_until(collector, now);
    if (news->kind == HOST_ATTACHED) {
        struct program_image *attached = get_image(collector, news->pid);
        attached->snapshot.is_stale = true;
        snapshot_refresh(attached, false);
        return;
    }
    struct program_image *image = hashmap_pointer(&collector->running, news->pid);
    if (news->kind == HOST_LOADING)
        file_search_expect(news->pid, news->path);
    if (!image || news->kind == HOST_WANTS_SAMPLES || (news->kind == HOST_STARTED && news->parent))
        return;
    /* A program may crash before its first sample has reached us. */
    if (news->kind == HOST_STARTED)
        image->snapshot.is_stale = !collector->follows_tasks;
    if (news->kind == HOST_STARTED || news->kind == HOST_ENDING)
        snapshot_refresh(image, false);
    else
        snapshot_before_change(image, news->stamp, news->kind == HOST_LOADING);
    if (!image->is_sampled)
        return;
    image_hold_files(image);
    /* When the last process ends, no one is left to write to its files. */
    if (news->kind == HOST_UNLOADING || (news->kind == HOST_ENDING && collector->running.count > 1))
        image_preserve_files(image);
    if (news->kind == HOST_ENDING)
        image_run(image, NEVER);
}

/* Every process that runs its own engine makes a dump, and in a build nearly all end with just a header and
 * CODE_CLOSE. */
static void remove_empty_dumps(const struct collector *collector)
{
    DIR *folder = opendir(recording_jit_folder(collector->context.writer));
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
    vec_each (image, &collector->images)
        if (!(*image)->has_ended && (*image)->last_note + SWEEP_INTERVAL < now &&
            process_is_gone((*image)->pid))
            end_image(collector, (*image)->pid);
}

static void close_done_images(struct collector *collector)
{
    size_t kept = 0;
    vec_each (image, &collector->images)
        if (image_is_done(*image))
            image_close(*image);
        else
            collector->images.items[kept++] = *image;
    collector->images.count = kept;
}

void collector_work(struct collector *collector, uint64_t now)
{
    route_until(collector, now);
    vec_each (image, &collector->images) {
        if (!(*image)->has_ended)
            snapshot_refresh(*image, now != NEVER);
        if ((*image)->is_sampled)
            image_hold_files(*image);
    }
    bool takes_all = now == NEVER || collector->context.queued_bytes > QUEUE_LIMIT;
    vec_each (image, &collector->images)
        image_run(*image, takes_all ? NEVER : image_is_urgent(*image) ? now : now - MIN(COLLECTOR_HOLD, now));
    recording_flush(collector->context.writer);
    if (now >= collector->next_sweep)
        sweep(collector, now);
    close_done_images(collector);
}
