/* Creates a recording's folder and appends its events. */
#include "cli/recording/writer.h"

#include "cli/files.h"
#include "cli/recording/reader.h"
#include "cli/recording/seal.h"
#include "cli/terminal.h"

#include <dirent.h>
#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_NONE
#endif

struct recording_writer {
    char *name;       /* as the user wrote it */
    char *folder;     /* absolute */
    char *jit;        /* absolute */
    char *previous;   /* where the earlier recording went, or NULL */
    bool made_folder; /* or else it is an empty one of the user's */
    FILE *events;
    struct bytes event;
    int error;
};

/* It waits under a name of its own, so that a recording that is discarded costs no older one. */
static int set_previous_aside(struct recording_writer *writer)
{
    char *aside = format_text("%s.old.%d", writer->name, getpid());
    if (rename(writer->name, aside) != 0) {
        say("cannot move the earlier recording %s to %s: %s", writer->name, aside, strerror(errno));
        free(aside);
        return -EEXIST;
    }
    writer->previous = aside;
    return 0;
}

static void keep_previous(struct recording_writer *writer)
{
    char *old = format_text("%s.old", writer->name);
    if (is_recording(old))
        folder_remove(old);
    if (rename(writer->previous, old) != 0)
        say("%s is in the way, so the earlier recording is now %s", old, writer->previous);
    free(old);
}

static bool is_empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    int entries = 0;
    while (entries <= 2 && readdir(folder))
        entries++;
    closedir(folder);
    return entries <= 2;
}

static int make_folder(struct recording_writer *writer)
{
    if (is_recording(writer->name) && set_previous_aside(writer) != 0)
        return -EEXIST;
    int error = mkdir(writer->name, 0700) == 0 ? 0 : -errno;
    writer->made_folder = !error;
    if (error == -EEXIST && !is_empty_folder(writer->name)) {
        say("%s exists and is not a recording: choose another place with -o", writer->name);
        return error;
    }
    if (!error || error == -EEXIST)
        error = (writer->folder = realpath(writer->name, NULL)) ? 0 : -errno;
    if (error)
        say("cannot create the recording %s: %s", writer->name, strerror(-error));
    return error;
}

static int write_manifest(const char *folder, const struct recording_setup *setup)
{
    struct bytes text = {0};
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    must(bytes_printf(&text,
                      RECORDING_TITLE "%d\nwriter jitspy " JITSPY_VERSION "\nmachine %d\nsampler %s\n"
                                      "frequency %u\nstart %" PRIu64 "\ndate %" PRIu64 "\nboot %s\ncommand",
                      RECORDING_VERSION, OWN_MACHINE, setup->sampler, setup->frequency, monotonic_now(),
                      nanoseconds(wall), boot_id()));
    size_t command = text.count;
    for (char *const *word = setup->argv; *word; word++)
        must(bytes_printf(&text, " %s", *word));
    for (size_t i = command; i < text.count; i++)
        text.items[i] = MAX(text.items[i], ' ');
    must(bytes_printf(&text, "\n"));
    char *path = format_text("%s/" RECORDING_MANIFEST, folder);
    int error = contents_save(path, text.items, text.count);
    free(path);
    vec_free(&text);
    return error;
}

static int create_files(struct recording_writer *writer, const struct recording_setup *setup)
{
    int error = write_manifest(writer->folder, setup);
    writer->jit = format_text("%s/" RECORDING_JIT, writer->folder);
    char *events = format_text("%s/" RECORDING_EVENTS, writer->folder);
    if (!error && (mkdir(writer->jit, 0700) != 0 || !(writer->events = fopen(events, "wxe"))))
        error = -errno;
    free(events);
    if (error)
        say("cannot create the recording %s: %s", writer->name, strerror(-error));
    return error;
}

static void writer_free(struct recording_writer *writer)
{
    free(writer->name);
    free(writer->folder);
    free(writer->jit);
    free(writer->previous);
    vec_free(&writer->event);
    free(writer);
}

void recording_discard(struct recording_writer *writer)
{
    if (writer->events)
        fclose(writer->events);
    if (writer->folder)
        (writer->made_folder ? folder_remove : folder_empty)(writer->folder);
    if (writer->previous)
        rename(writer->previous, writer->name);
    writer_free(writer);
}

struct recording_writer *recording_create(const char *path, const struct recording_setup *setup)
{
    struct recording_writer *writer = must_have(calloc(1, sizeof *writer));
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    writer->name = must_have(strndup(path, length));
    if (make_folder(writer) == 0 && create_files(writer, setup) == 0)
        return writer;
    recording_discard(writer);
    return NULL;
}

const char *recording_jit_folder(const struct recording_writer *writer)
{
    return writer->jit;
}

static void put_event(struct recording_writer *writer, struct event event, const uint64_t *words,
                      size_t count, const char *text)
{
    writer->event.count = 0;
    event_put(&writer->event, event, (struct event_body){.words = words, .count = count, .text = text});
    if (!writer->error && fwrite(writer->event.items, writer->event.count, 1, writer->events) != 1)
        writer->error = -errno;
}

void recording_sample(struct recording_writer *writer, uint64_t time, uint32_t pid, uint32_t tid,
                      uint64_t weight, const uint64_t *stack, size_t depth)
{
    uint64_t words[1 + RECORDING_MAX_DEPTH];
    words[0] = weight;
    depth = MIN(depth, RECORDING_MAX_DEPTH);
    if (!depth) {
        recording_dropped(writer, 1);
        return;
    }
    memcpy(words + 1, stack, depth * sizeof *stack);
    put_event(writer, (struct event){EVENT_SAMPLE, 0, time, pid, tid}, words, 1 + depth, NULL);
}

void recording_mapping(struct recording_writer *writer, uint64_t time, uint32_t pid, struct range range,
                       uint64_t offset, const char *path)
{
    uint64_t words[] = {range.start, range.end, offset};
    put_event(writer, (struct event){EVENT_MAPPING, 0, time, pid, pid}, words, COUNT_OF(words), path);
}

void recording_fork(struct recording_writer *writer, uint64_t time, uint32_t pid, uint32_t parent)
{
    put_event(writer, (struct event){EVENT_FORK, 0, time, pid, pid}, &(uint64_t){parent}, 1, NULL);
}

void recording_exec(struct recording_writer *writer, uint64_t time, uint32_t pid)
{
    put_event(writer, (struct event){EVENT_EXEC, 0, time, pid, pid}, NULL, 0, NULL);
}

void recording_thread(struct recording_writer *writer, uint64_t time, uint32_t pid, uint32_t tid,
                      const char *name)
{
    put_event(writer, (struct event){EVENT_THREAD, 0, time, pid, tid}, NULL, 0, name);
}

void recording_dropped(struct recording_writer *writer, uint64_t count)
{
    if (count)
        put_event(writer, (struct event){.kind = EVENT_DROPPED}, &count, 1, NULL);
}

void recording_flush(struct recording_writer *writer)
{
    if (fflush(writer->events) != 0 && !writer->error)
        writer->error = -errno;
}

int recording_finish(struct recording_writer *writer)
{
    int error = fclose(writer->events) == 0 || writer->error ? writer->error : -errno;
    if (error)
        say("the recording %s lacks its end: %s", writer->name, strerror(-error));
    if (writer->previous)
        keep_previous(writer);
    int sealed = recording_seal(writer->name);
    writer_free(writer);
    return error ? error : sealed;
}
